package settings

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"

	"github.com/streamgauge/streamgauge/ingest"
)

// MQTT is the way in.
type MQTT struct {
	MQTTListen         string `name:"mqtt-listen" default:"127.0.0.1:1883" help:"Address of the built-in broker, which runs unless --mqtt-url is given. Empty for TLS only."`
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

// Login is a broker's address and what it takes to get in.
type Login struct {
	// URL has a port, and no user or password.
	URL                *url.URL
	Username, Password string
	TLS                *tls.Config
}

var mqttPorts = map[string]string{"tcp": "1883", "mqtt": "1883", "ssl": "8883", "mqtts": "8883", "ws": "80", "wss": "443"}

// Login reads the files that the flags name.
func (m MQTTLogin) Login(address string) (login Login, err error) {
	if login.URL, err = parseURL("mqtt-url", address, "tcp", "ssl", "ws", "wss", "mqtt", "mqtts"); err != nil {
		return login, err
	}
	if login.Password, err = secret("mqtt-password", m.MQTTPassword, m.MQTTPasswordFile); err != nil {
		return login, err
	}
	inURL, _ := login.URL.User.Password()
	login.Username, login.Password = cmp.Or(m.MQTTUsername, login.URL.User.Username()), cmp.Or(login.Password, inURL)
	login.URL.User = nil
	login.URL.Host = net.JoinHostPort(login.URL.Hostname(), cmp.Or(login.URL.Port(), mqttPorts[login.URL.Scheme]))
	login.TLS, err = m.MQTTTLS.config("mqtt")
	return login, err
}

func (m MQTT) ingest() (c ingest.Config, err error) {
	if m.MQTTMaxConnections < 1 {
		return c, fmt.Errorf("--mqtt-max-connections %d: must be at least 1", m.MQTTMaxConnections)
	}
	// The settings of the way in that is not used go along, for ingest to refuse.
	c.Broker = ingest.BrokerConfig{
		Listen: m.MQTTListen, TLSListen: m.MQTTTLSListen,
		CredentialsFile: m.MQTTCredentials, AllowAnonymous: m.MQTTAllowAnonymous, MaxConnections: m.MQTTMaxConnections,
	}
	c.Subscriber = ingest.SubscriberConfig{Username: m.MQTTUsername, Password: m.MQTTPassword + m.MQTTPasswordFile, ShareGroup: m.MQTTShare}
	if m.MQTTURL == "" {
		c.Broker.TLS, err = m.MQTTTLS.config("mqtt")
		return c, err
	}
	login, err := m.Login(m.MQTTURL)
	if err == nil {
		s := &c.Subscriber
		s.URL, s.Username, s.Password, s.TLS = login.URL.String(), login.Username, login.Password, login.TLS
	}
	return c, err
}
