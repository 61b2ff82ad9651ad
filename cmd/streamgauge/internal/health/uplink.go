package health

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/reporter"
)

// NATSAdvice says what to do about a connection that fails.
func NATSAdvice(cause error, target string) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case errors.Is(cause, nats.ErrAuthorization), errors.Is(cause, nats.ErrAuthExpired), errors.Is(cause, nats.ErrAuthRevoked), errors.Is(cause, nats.ErrAccountAuthExpired):
		return "The server at " + target + " refuses this login. If its password or token has changed, put the new one in its file and send SIGHUP, or in the settings and restart."
	case untrusted:
		return "The certificate of " + target + " is not trusted. Renew it there if it has expired; otherwise check --nats-tls-ca, the name in --nats-url and this machine's clock."
	case cause != nil && strings.Contains(cause.Error(), "remote error: tls:"): // An alert from the peer has no type of its own.
		return "The server at " + target + " refuses the TLS handshake. Check --nats-tls-cert, and send SIGHUP once it is renewed."
	}
	return "Check the network and the server at " + target + "; `streamgauge check` tests the link."
}

func (o observation) checkUplink(f *findings) {
	switch {
	case !o.uplink.Connected:
		f.add(fmt.Sprintf("The uplink is down: %v.", o.uplink.Problem),
			NATSAdvice(o.uplink.Problem, o.cfg.NATSTarget)+" Results go out by themselves once it is back.")
	case errors.Is(o.uplink.Problem, reporter.ErrNoJetStream):
		f.add(fmt.Sprintf("Deliveries fail: %v.", o.uplink.Problem), "`streamgauge check --create-stream` makes one. If it is behind a leaf node, check that node's link.")
	case errors.Is(o.uplink.Problem, reporter.ErrCentreUnheard):
		f.add(fmt.Sprintf("Deliveries fail: %v.", o.uplink.Problem),
			"If "+o.cfg.NATSTarget+" is a leaf node, check its link. The results are kept as unconfirmed, and go out again when a stream answers.")
	case o.uplink.Problem != nil && o.uplink.Mode == reporter.JetStream:
		f.add(fmt.Sprintf("Deliveries fail: %v.", o.uplink.Problem),
			"At the centre, check that a stream covers "+o.cfg.Subject+" and has room, and that this user may publish there. Behind a leaf node, check that node's link too.")
	case o.uplink.Problem != nil:
		f.add(fmt.Sprintf("Deliveries fail: %v.", o.uplink.Problem),
			"At the centre, start the service that subscribes to "+o.cfg.Subject+", and check that this user may publish there.")
	}
}

// staleBacklog is the age at which a backlog on a working link is worth a look.
const staleBacklog = 5 * time.Minute

func (o observation) checkBacklog(f *findings) {
	if o.counts == nil {
		return
	}
	switch n := o.counts; {
	case n.queue.Paused:
		f.add("The retry queue is paused, so failed uploads are not tried again.", "Run `streamgauge queue resume`.")
	case o.uplink.Problem == nil && n.backlogAge() > staleBacklog:
		f.add(fmt.Sprintf("The backlog has not drained yet: %s.", n.backlog().Text),
			"After an outage, wait. If it does not shrink, the uplink is too slow, or `streamgauge queue list` shows a cause.")
	}
	if parked := o.counts.queue.Parked; parked > 0 {
		f.add(plural(parked, "result")+" cannot be sent, and will stay parked.",
			"`streamgauge queue list` shows why. Fix that and use `streamgauge queue retry`, or give up with `streamgauge queue purge`.")
	}
}
