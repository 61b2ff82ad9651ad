package testenv

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// Mosquitto is a real mosquitto process.
type Mosquitto struct {
	*Process
	Addr string
	// Dir holds the config, and the sessions if the config turns persistence on.
	Dir string
}

// StartMosquitto starts a broker with Mosquitto's defaults and the given config lines, which follow
// its listener. It lets anyone in unless they set allow_anonymous.
func StartMosquitto(t TB, conf ...string) *Mosquitto {
	t.Helper()
	m := &Mosquitto{Addr: FreeAddr(t), Dir: t.TempDir()}
	// Started as root, Mosquitto would change to a user that cannot read the test's files.
	me, err := user.Current()
	Must(t, err)
	text := "user " + me.Username + "\npersistence_location " + m.Dir + "/\n" +
		"listener " + Port(m.Addr) + " 127.0.0.1\n" + strings.Join(conf, "\n") + "\n"
	if !strings.Contains(text, "\nallow_anonymous") {
		text += "allow_anonymous true\n"
	}
	file := filepath.Join(m.Dir, "mosquitto.conf")
	Must(t, os.WriteFile(file, []byte(text), 0o600))
	m.Process = NewProcess(t, func() bool { return accepts(m.Addr) }, Program(t, "mosquitto"), "-c", file)
	m.Start()
	return m
}

// URL is the broker's address as --mqtt-url takes it.
func (m *Mosquitto) URL() string { return "tcp://" + m.Addr }
