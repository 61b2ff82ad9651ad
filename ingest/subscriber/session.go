package subscriber

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"
)

// session knows whether the broker should still have ours, also after a restart of the gateway.
type session struct {
	// name tells the broker and the client id. It is in file once the broker has taken a subscription.
	name, file string
	expected   bool
}

func newSession(cfg Config) (*session, error) {
	s := &session{name: fmt.Sprintf("%s %s\n", cfg.Endpoint, cfg.ClientID), file: cfg.SessionFile}
	text, err := os.ReadFile(s.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the note of the MQTT session: %w", err)
	}
	s.expected = string(text) == s.name
	return s, nil
}

// loggedIn reports whether the session has been lost.
func (s *session) loggedIn(resumed bool) (lost bool) {
	lost, s.expected = s.expected && !resumed, s.expected && resumed
	return lost
}

func (s *session) subscribed() error {
	if s.expected {
		return nil
	}
	s.expected = true
	if err := renameio.WriteFile(s.file, []byte(s.name), 0o600); err != nil {
		return fmt.Errorf("write the note of the MQTT session: %w", err)
	}
	return nil
}
