package check

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// Options are what `check` may change.
type Options struct {
	CreateStream bool
	Replicas     int
}

// linkTimeout bounds the whole test of one link.
const linkTimeout = 15 * time.Second

// Links prints a finding a line, and fails if a link is down or a setting would break the promise.
// It takes no message from a running gateway, and publishes none.
func Links(ctx context.Context, s *settings.Gateway, options Options, out io.Writer) error {
	if options.Replicas < 1 || options.Replicas > 5 {
		return fmt.Errorf("--replicas %d: must be from 1 to 5", options.Replicas)
	}
	configs, err := s.Configs()
	if err != nil {
		return err
	}
	f := &findings{out: out, link: "config"}
	f.ok("the settings are valid")
	for _, link := range []struct {
		name string
		try  func(context.Context)
	}{
		{"mqtt", func(ctx context.Context) { f.mqtt(ctx, s, configs) }},
		{"redis", func(ctx context.Context) { f.redis(ctx, s) }},
		{"nats", func(ctx context.Context) { f.nats(ctx, s, options) }},
	} {
		f.link = link.name
		ctx, cancel := context.WithTimeout(ctx, linkTimeout)
		link.try(ctx)
		cancel()
	}
	if f.failures > 0 {
		return fmt.Errorf("%d of the checks failed", f.failures)
	}
	return nil
}

type findings struct {
	out      io.Writer
	link     string
	failures int
}

func (f *findings) ok(format string, args ...any) { f.print("ok", format, args) }

// warn is for what narrows the promise, or cannot be checked from here.
func (f *findings) warn(format string, args ...any) { f.print("warn", format, args) }

func (f *findings) fail(format string, args ...any) {
	f.failures++
	f.print("FAIL", format, args)
}

func (f *findings) print(grade, format string, args []any) {
	fmt.Fprintf(f.out, "%-5s %-7s %s\n", grade, f.link, printable(fmt.Sprintf(format, args...)))
}
