package health

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/streamgauge/streamgauge/ingest/decode"
)

// FirstSample says how to send one.
type FirstSample struct {
	// Topic is the filter, and is empty if the gateway takes no MQTT.
	Topic string `json:"topic"`
	// Command is for a shell on the gateway's machine. It is empty where the settings need a payload of their own.
	Command string `json:"command"`
}

// NewFirstSample is for a broker's URL, which may be empty, and which may ask for a login.
func NewFirstSample(decoder *decode.Decoder, brokerURL string, login bool) FirstSample {
	broker, err := url.Parse(brokerURL)
	if err != nil || broker.Host == "" {
		return FirstSample{}
	}
	first := FirstSample{Topic: decoder.Filter()}
	topic, payload := decoder.Example()
	if topic == "" || strings.HasPrefix(broker.Scheme, "ws") { // mosquitto_pub has no WebSocket.
		return first
	}
	host := broker.Hostname()
	if net.ParseIP(host).IsUnspecified() {
		host = ""
	}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	first.Command = fmt.Sprintf("mosquitto_pub -h %s -p %s -q 1 -t %s -m %s", cmp.Or(host, "127.0.0.1"), cmp.Or(broker.Port(), "1883"), quote(topic), quote(payload))
	if broker.Scheme != "tcp" && broker.Scheme != "mqtt" {
		first.Command += " --cafile CA_FILE"
	}
	if login {
		first.Command += " -u USER -P PASSWORD"
	}
	return first
}
