package settings_test

import (
	"fmt"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
	"github.com/streamgauge/streamgauge/testenv"
)

func TestWrongSettingsAreNamedWithTheirValue(t *testing.T) {
	t.Parallel()
	type g = settings.Gateway
	for want, spoil := range map[string]func(*g){
		`--namespace "a}b"`:         func(s *g) { s.Namespace = "a}b" },
		`--site " "`:                func(s *g) { s.Site = " " },
		"--window 500ms":            func(s *g) { s.Window = time.Second / 2 },
		"--grace -1s":               func(s *g) { s.Grace = -time.Second },
		"--sample-interval 2m0s":    func(s *g) { s.SampleInterval = 2 * time.Minute },
		"--silent-after 0s":         func(s *g) { s.SilentAfter = 0 },
		"--degraded-threshold NaN":  func(s *g) { s.DegradedThreshold = math.NaN() },
		"--severe-threshold 0.5":    func(s *g) { s.SevereThreshold = 0.5 },
		"--repeat-memory 0":         func(s *g) { s.RepeatMemory = 0 },
		"--max-streams -1":          func(s *g) { s.MaxStreams = -1 },
		"--max-window-samples 59: ": func(s *g) { s.MaxWindowSamples = 59 },
	} {
		s, err := settings.Defaults[settings.Gateway]()
		require.NoError(t, err)
		spoil(&s)
		_, err = s.Configs()
		require.ErrorContains(t, err, want)
	}
}

func TestWrongMQTTSettingsAreNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	cert := testenv.NewCA(t).Issue(t, "gateway")
	const password, url = "hunter2", "--mqtt-url=tcp://127.0.0.1:1 "
	secure := fmt.Sprintf("--mqtt-tls-cert=%s --mqtt-tls-key=%s ", cert.CertFile, cert.KeyFile)
	for args, want := range map[string]string{
		"--mqtt-listen=":                                 "no way in",
		"--mqtt-listen=1883":                             `--mqtt-listen "1883"`,
		"--mqtt-listen=" + taken.Addr().String():         "already in use",
		"--mqtt-listen=:0":                               "--mqtt-allow-anonymous",
		"--mqtt-listen=0.0.0.0:0":                        "--mqtt-allow-anonymous",
		secure + "--mqtt-tls-listen=:0":                  `--mqtt-tls-listen ":0" would let anyone`,
		"--mqtt-tls-listen=127.0.0.1:0":                  "--mqtt-tls-cert",
		secure:                                           "need --mqtt-tls-listen",
		"--mqtt-max-connections=-1":                      "--mqtt-max-connections -1",
		"--mqtt-credentials=missing":                     "--mqtt-credentials: open missing",
		"--mqtt-credentials=x --mqtt-allow-anonymous":    "one or the other",
		"--mqtt-password=" + password:                    "need --mqtt-url",
		"--mqtt-share=g":                                 "--mqtt-share needs",
		url + "--mqtt-credentials=x":                     "--mqtt-credentials is for",
		url + "--mqtt-tls-listen=127.0.0.1:0":            "--mqtt-tls-listen is for",
		"--mqtt-url=broker:1883":                         `--mqtt-url "broker:1883"`,
		"--mqtt-url=http://me:" + password + "@broker":   `"http://broker"`,
		"--mqtt-url=me:" + password + "@broker":          `"broker"`,
		"--mqtt-url=tcp://me:" + password + "%@broker":   "percent-escape",
		"--mqtt-url=tcp://me:12/" + password + "@broker": "percent-escape",
		url + secure:                                     "not encrypted",
		url + "--mqtt-password=" + password:              "needs --mqtt-username",
		url + "--mqtt-share=a/b":                         `--mqtt-share "a/b"`,
	} {
		var s struct {
			settings.File
			settings.Gateway
		}
		_, err := kong.Must(&s, settings.Options()...).Parse(strings.Fields("--mqtt-listen=127.0.0.1:0 " + args))
		require.NoError(t, err, args)
		c, err := s.Configs()
		if err == nil {
			_, _, err = s.Listen(nil, c.Broker)
		}
		require.ErrorContains(t, err, want, args)
		require.NotContains(t, err.Error(), password)
	}
}
