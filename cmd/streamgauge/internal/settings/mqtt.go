package settings

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicefile"
	"github.com/streamgauge/streamgauge/ingest/broker"
	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/ingest/endpoint"
	"github.com/streamgauge/streamgauge/ingest/subscriber"
)

// MQTT is the way in.
type MQTT struct {
	MQTTListen         string `name:"mqtt-listen" default:"127.0.0.1:1883" help:"Address of the built-in broker, which runs unless --mqtt-url is given. Empty for TLS only, or for no broker."`
	MQTTTLSListen      string `name:"mqtt-tls-listen" placeholder:"ADDR" help:"Address of the built-in broker for TLS."`
	MQTTCredentials    string `name:"mqtt-credentials" placeholder:"FILE" help:"The devices that may connect to the built-in broker; see 'streamgauge device'. SIGHUP reloads it."`
	MQTTAllowAnonymous bool   `name:"mqtt-allow-anonymous" help:"Let anyone publish to the built-in broker on an address other than loopback."`
	MQTTMaxConnections int    `name:"mqtt-max-connections" default:"${maxConnections}" help:"The most connections to the built-in broker."`

	MQTTURL string `name:"mqtt-url" placeholder:"URL" help:"Subscribe to this broker instead: tcp://, ssl://, ws:// or wss://."`
	MQTTLogin
	MQTTShare string `name:"mqtt-share" placeholder:"GROUP" help:"Split the messages with the other gateways in this group."`
	GatewayID string `name:"gateway-id" placeholder:"ID" help:"Names this gateway's session at the broker. By default one is made and kept in --data-dir."`
}

// MQTTLogin is how a client gets into a broker.
type MQTTLogin struct {
	MQTTUsername     string `name:"mqtt-username" placeholder:"NAME" help:"User at --mqtt-url."`
	MQTTPassword     string `name:"mqtt-password" placeholder:"TEXT" help:"Its password."`
	MQTTPasswordFile string `name:"mqtt-password-file" placeholder:"FILE" help:"A file that holds the password."`
	MQTTTLS          TLS    `embed:"" prefix:"mqtt-tls-"`
}

// Endpoint reads the files that the flags name.
func (m MQTTLogin) Endpoint(files *Files, address string) (e endpoint.Endpoint, err error) {
	u, err := parseURL("mqtt-url", address, endpoint.Schemes...)
	if err != nil {
		return e, err
	}
	password, err := secret(files, "mqtt-password", m.MQTTPassword, m.MQTTPasswordFile)
	if err != nil {
		return e, err
	}
	e = endpoint.New(*u)
	e.Username, e.Password = cmp.Or(m.MQTTUsername, e.Username), cmp.Or(password, e.Password)
	e.TLS, err = m.MQTTTLS.config("mqtt", files)
	return e, err
}

// Each way in refuses the settings of the other: ignored, they would seem to guard it.

func (m MQTT) subscriber(files *Files) (c subscriber.Config, err error) {
	c = subscriber.Config{ShareGroup: m.MQTTShare, LoginName: "--mqtt-username and --mqtt-password", ClientIDName: "--gateway-id"}
	switch c.Endpoint, err = m.Endpoint(files, m.MQTTURL); {
	case err != nil:
	case m.MQTTCredentials != "":
		err = errors.New("--mqtt-credentials is for the built-in broker, which --mqtt-url turns off")
	case m.MQTTTLSListen != "":
		err = errors.New("--mqtt-tls-listen is for the built-in broker, which --mqtt-url turns off")
	case c.Endpoint.TLS != nil && !c.Endpoint.Encrypted():
		err = fmt.Errorf("--mqtt-url %q is not encrypted: use ssl:// or wss:// with --mqtt-tls-ca and --mqtt-tls-cert", Redact(m.MQTTURL))
	case c.Endpoint.Username == "" && c.Endpoint.Password != nil:
		err = errors.New("--mqtt-password needs --mqtt-username")
	case strings.ContainsAny(m.MQTTShare, "/+#\x00"):
		err = fmt.Errorf("--mqtt-share %q: a group's name cannot hold /, + or #", m.MQTTShare)
	}
	return c, err
}

// broker may have no address if something else is measured.
func (m MQTT) broker(files *Files, optional bool) (c broker.Config, err error) {
	c = broker.Config{AllowAnonymous: m.MQTTAllowAnonymous, MaxConnections: m.MQTTMaxConnections, MaxConnectionsName: "--mqtt-max-connections"}
	switch c.TLS, err = m.MQTTTLS.config("mqtt", files); {
	case err != nil:
	case m.MQTTMaxConnections < 1:
		err = fmt.Errorf("--mqtt-max-connections %d: must be at least 1", m.MQTTMaxConnections)
	case m.MQTTUsername+m.MQTTPassword+m.MQTTPasswordFile != "":
		err = errors.New("--mqtt-username and --mqtt-password need --mqtt-url; the built-in broker takes its users from --mqtt-credentials")
	case m.MQTTShare != "":
		err = errors.New("--mqtt-share needs --mqtt-url")
	case m.MQTTListen == "" && m.MQTTTLSListen == "" && !optional:
		err = errors.New("no way in for samples: set --mqtt-listen, --mqtt-tls-listen or --mqtt-url, or give --cameras or a media server")
	case m.MQTTTLSListen != "" && m.MQTTTLS.Cert == "":
		err = fmt.Errorf("--mqtt-tls-listen %q needs --mqtt-tls-cert and --mqtt-tls-key", m.MQTTTLSListen)
	case m.MQTTTLSListen == "" && c.TLS != nil:
		err = errors.New("--mqtt-tls-cert, --mqtt-tls-key and --mqtt-tls-ca need --mqtt-tls-listen or --mqtt-url")
	case m.MQTTAllowAnonymous && m.MQTTCredentials+m.MQTTTLS.CA != "":
		err = errors.New("--mqtt-allow-anonymous would be a way around --mqtt-credentials and --mqtt-tls-ca: use one or the other")
	}
	return c, err
}

// devices reads --mqtt-credentials, and is nil without it.
func (m MQTT) devices() (devices map[string]credentials.Device, err error) {
	if m.MQTTCredentials != "" {
		if devices, err = devicefile.Read(m.MQTTCredentials); err != nil {
			return nil, fmt.Errorf("--mqtt-credentials: %w", err)
		}
	}
	return devices, nil
}

// Listen returns the built-in broker, and the URLs at which it is bound.
func (m MQTT) Listen(files *Files, c broker.Config) (b *broker.Broker, urls []string, err error) {
	if c.Devices, err = m.devices(); err != nil {
		return nil, nil, err
	}
	if b = broker.New(c); c.Devices != nil {
		OnReload(files, m.devices, b.SetDevices)
	}
	listen := func(flag, scheme, address string) error {
		if address == "" {
			return nil
		}
		bound, err := b.Listen(address, scheme == "ssl")
		if urls = append(urls, scheme+"://"+bound); errors.Is(err, broker.ErrUnguarded) {
			return fmt.Errorf("%s %q %w: set --mqtt-credentials, --mqtt-tls-ca for client certificates, or --mqtt-allow-anonymous", flag, address, err)
		} else if err != nil {
			return fmt.Errorf("%s %q: %w", flag, address, err)
		}
		return nil
	}
	if err := errors.Join(listen("--mqtt-listen", "tcp", m.MQTTListen), listen("--mqtt-tls-listen", "ssl", m.MQTTTLSListen)); err != nil {
		b.Close()
		return nil, nil, err
	}
	return b, urls, nil
}
