package main_test

import (
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
)

func TestWrongSettingsAreNamedWithTheirValues(t *testing.T) {
	t.Parallel()
	absent, nobody := filepath.Join(t.TempDir(), "absent"), testenv.FreeAddr(t)
	for _, c := range [][2]string{
		{"window", "60"}, {"window", "500ms"}, {"grace", "-1s"}, {"delivery", "fast"}, {"timezone", "Mars/Olympus"},
		{"namespace", "a{b"}, {"nats-subject", "a b"}, {"mqtt-topic", "a/#/b"}, {"log-level", "loud"}, {"max-streams", "many"},
		{"lost-rate-unit", "permille"}, {"redis-max-memory", "1,5GB"}, {"mqtt-url", "http://" + nobody}, {"redis-url", nobody},
		{"mqtt-credentials", absent}, {"nats-token-file", absent}, {"nats-creds-file", absent}, {"nats-tls-ca", absent},
	} {
		name, value := c[0], c[1]
		streamgauge(t, "run", "--"+name+"="+value).failedWith(t, name, value)
		variable := "STREAMGAUGE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		invocation{env: []string{variable + "=" + value}}.run(t, "run").failedWith(t, name, value)
		streamgauge(t, "run", "--config", writeFile(t, name+": "+value)).failedWith(t, name, value)
	}
	for _, c := range [][2]string{
		{"--mqtt-listen", "1883"}, {"--http-listen", "nowhere"}, {"--nats-url", "http://" + nobody}, {"--data-dir", writeFile(t, "")},
		{"--config", absent}, {"--mqtt-listen", testenv.StartMosquitto(t).Addr},
	} {
		streamgauge(t, "run", c[0], c[1]).failedWith(t, c[0], c[1])
	}
	streamgauge(t, "run", "--redis-password", "unused").failedWith(t, "need --redis-url")
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Parallel()
	c := startCentre(t, testenv.NATSOptions{})
	g := newGateway(t, "--site", "flag", "--nats-url", c.URL())
	g.Env = append(g.Env, "STREAMGAUGE_SITE=variable", "STREAMGAUGE_WINDOW=1s",
		"STREAMGAUGE_CONFIG="+writeFile(t, "site: file\nwindow: 2s\nsample-interval: 250ms\n"))
	g.Start()
	publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
	r := c.await(1)[0]
	require.Equal(t, "flag", r.Site)
	require.EqualValues(t, 1000, r.WindowEnd-r.WindowStart)
	require.Equal(t, 4, r.ExpectedCount)
}

func TestConfigFilesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	const plain = "lost-rate-unit: fraction\ndevice-path: 007\nextra: [fps, kbps=rate.0]\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00"
	reading := invocation{in: `{"007":"cam","channelNum":1,"lostRate":0.5,"fps":25,"rate":[900]}`}
	for _, text := range []string{
		plain, utf16, "\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n"),
		"---\n# the site\n  lost_rate_unit:   'fraction'  # of 1\n\n  devicePath: \"007\"\n  EXTRA:\n    - fps\n    - kbps=rate.0\n  site:\n",
		"lost-rate-unit: fraction\ndevice-path: 007\nextra: fps,kbps=rate.0",
		`{"lost-rate-unit": "fraction", "device-path": "007", "extra": ["fps", "kbps=rate.0"]}`,
	} {
		read := reading.run(t, "check", "--sample", "-", "--config", writeFile(t, text))
		assert.Contains(t, read.out, `deviceNum="cam" channelNum="1" unitId="" lostRate=50% fps=25 kbps=900`, "%q: %s", text, read.err)
	}
}

func TestMistakesInTheConfigFile(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"site: a\nwindw: 5s":                       `line 2: unknown setting "windw"`,
		"topic: cams/#":                            "line 1: \"topic\" is a setting of `check`, not of `run`; did you mean mqtt-topic or topic-pattern?",
		"notify: http://hook":                      "is a setting of `centre`",
		"mqtt-listne: a":                           "did you mean mqtt-listen?",
		"site: a\n  window:10s":                    "line 1: site would take in the indented line",
		"site:\n  # ten\n  window:10s":             "line 1: site would take in",
		"extra:\n- fps\n  window=10s":              "line 1: extra would take in",
		"nats-token: " + secret + "\n  window 10s": "line 1: nats-token would take in",
		"mqtt:\n  topic: a":                        `line 1: unknown setting "mqtt"`,
		"mqtt-topic: a\nmqtt_topic: b":             "line 2: mqtt-topic is set twice",
		"window=5s":                                "expected lines such as",
		"site: [a, b]":                             "--site: line 1 of the config file: expected one value",
		"site: a\n---\nsite: b":                    "more than one document",
		"site: a\n\twindow: 5s":                    "line 2",
		"nats-token: !" + secret:                   "in quotes",
		"nats-token: &" + secret:                   "in quotes",
		"nats-token: *" + secret:                   "in quotes",
		"nats-token: {" + secret + "}":             "expected one value",
	} {
		refused := streamgauge(t, "run", "--config", writeFile(t, text))
		refused.failedWith(t, want)
		assert.NotContains(t, refused.err, secret)
	}
}

func TestAFileServesItsDaemonAndTheCommandsBesideIt(t *testing.T) {
	t.Parallel()
	gateways, centres := writeFile(t, "window: 10s\nnats-url:\n  nats://centre"), writeFile(t, "keep-windows: 2d")
	for _, file := range []string{gateways, centres} {
		streamgauge(t, "version", "--config", file).succeeded(t)
	}
	streamgauge(t, "centre", "--config", gateways).failedWith(t, "is a setting of `run`, not of `centre`")
	streamgauge(t, "check", "--config", writeFile(t, "topic: cams/#")).failedWith(t, "mqtt-topic")
	streamgauge(t, "report", "--config", writeFile(t, "unit: a")).failedWith(t, "unknown setting")
}

func TestTheDefaultTopicHoldsBesideAPatternIfItIsGiven(t *testing.T) {
	t.Parallel()
	read := func(topic string, args ...string) outcome {
		return invocation{in: `{"lostRate":1}`}.run(t, append([]string{"check", "--sample", "-", "--topic", topic}, args...)...)
	}
	const anywhere, elsewhere = "+/{deviceNum}/{channelNum}", "site/{deviceNum}/{channelNum}"
	read("site/cam/1", "--topic-pattern", anywhere).succeeded(t)
	read("site/cam/1", "--topic-pattern", anywhere, "--mqtt-topic", "quality/#").failedWith(t, "outside the filter")
	read("site/cam/1", "--topic-pattern", elsewhere, "--mqtt-topic", "quality/#").failedWith(t, "no topic matches both")
	const released = "mqtt-topic: \"quality/#\"\n"
	read("site/cam/1", "--topic-pattern", anywhere, "--config", writeFile(t, released)).failedWith(t, "outside the filter")
	read("site/cam/1", "--topic-pattern", elsewhere, "--config", writeFile(t, released)).succeeded(t)
	read("site/cam/1", "--config", writeFile(t, released+"topic-pattern: "+elsewhere)).succeeded(t)
}

func TestTildeInTheConfigFileIsTheHomeFolder(t *testing.T) {
	t.Parallel()
	me, err := user.Current()
	require.NoError(t, err)
	streamgauge(t, "run", "--config", writeFile(t, "nats-token-file: ~/absent-token")).failedWith(t, filepath.Join(me.HomeDir, "absent-token"))
}
