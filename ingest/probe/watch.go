package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamgauge/streamgauge/delay/wake"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Transport is how packets travel.
type Transport string

// Auto tries UDP, and then TCP.
const (
	Auto Transport = "auto"
	UDP  Transport = "udp"
	TCP  Transport = "tcp"
)

const (
	// answerWithin covers all from connecting to PLAY.
	answerWithin = 15 * time.Second
	// The first packet has udpWait to come if TCP is left to try, and otherwise videoWait.
	udpWait, videoWait = 2500 * time.Millisecond, 10 * time.Second
	// giveUpAfter ends a session in which no packet comes in time.
	giveUpAfter = 30 * time.Second
	// heldUp is a pause of this process after which it cannot tell the camera's lateness from its own.
	heldUp        = 1500 * time.Millisecond
	mostRedirects = 3
)

var errHeldUp = errors.New("the probe itself was held up")

// watcher hears of a session.
type watcher struct {
	// playing is called at its first packet.
	playing func(Transport)
	emit    func(...telemetry.Sample)
}

// watch measures a camera until its session ends, or ctx does.
func (p *Prober) watch(ctx context.Context, c Camera, w watcher) error {
	if p.cfg.Transport == Auto {
		if err := p.watchOver(ctx, c, UDP, udpWait, w); !errors.Is(err, errTransport) {
			return err
		}
		return p.watchOver(ctx, c, TCP, videoWait, w)
	}
	return p.watchOver(ctx, c, p.cfg.Transport, videoWait, w)
}

func (p *Prober) watchOver(ctx context.Context, c Camera, transport Transport, patience time.Duration, w watcher) error {
	for range 1 + mostRedirects {
		s := newSession(c, transport, p.cfg.TLS.Get())
		err := s.run(ctx, p.account(c), patience, w)
		if s.location == "" || errors.Is(err, errHeldUp) {
			return s.conclude(err)
		}
		to, badURL := Parse(s.location)
		if badURL != nil || c.address.Scheme == "rtsps" && to.address.Scheme != "rtsps" {
			return &Failure{Misbehaves, c.String() + " redirects to an address that is not valid, or not encrypted"}
		}
		if to.host() == c.host() && to.User == "" {
			to.User, to.Password = c.User, c.Password
		}
		c = to
	}
	return &Failure{Misbehaves, c.String() + " keeps redirecting"}
}

// conclude keeps of a session's error only what is safe to show, and whether another transport is worth a try.
func (s *session) conclude(err error) error {
	failure := s.explain(err)
	switch {
	case errors.Is(err, errHeldUp):
		return errHeldUp
	case errors.Is(err, errTransport) && failure.Reason != LoginRefused:
		return errors.Join(errTransport, failure)
	}
	return failure
}

func (s *session) run(ctx context.Context, a *account, patience time.Duration, w watcher) error {
	if err := s.client.Start(); err != nil {
		return err
	}
	defer s.client.Close()
	answering, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	answered := context.AfterFunc(answering, s.client.Close)
	described, err := s.describe(answering, a)
	if err != nil {
		return err
	}
	err = s.play(described)
	if answered(); err == nil {
		err = s.measure(ctx, patience, w)
	}
	s.client.Close()
	s.location = "" // Only DESCRIBE is redirected.
	return err
}

func (s *session) measure(ctx context.Context, patience time.Duration, w watcher) error {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = s.client.Wait() // It is asked again below.
	}()
	defer context.AfterFunc(ctx, s.client.Close)()

	const tick = settle / 2
	for playing, began, last := false, time.Now(), time.Now(); ; {
		over := wake.Sleep(ended, tick)
		now := time.Now()
		if now.Sub(last) > tick+heldUp {
			return errHeldUp
		}
		last = now
		started, prompt := s.meter.progress()
		if started && !playing {
			playing = true
			w.playing(s.transport)
		}
		stalled := started && now.Sub(s.began)-prompt > giveUpAfter
		if samples := s.meter.report(now.Sub(s.began), now, over || stalled); len(samples) > 0 {
			w.emit(samples...)
		}
		switch {
		case over && !started:
			return errors.Join(errTransport, s.client.Wait())
		case over:
			return s.client.Wait()
		case stalled:
			return &Failure{NoVideo, fmt.Sprintf("%s has sent none in time for %v", s, giveUpAfter)}
		case !started && now.Sub(began) > patience:
			return errors.Join(errTransport, &Failure{NoVideo, fmt.Sprintf("%s plays, but no packet comes over %s", s, s.transport)})
		}
	}
}
