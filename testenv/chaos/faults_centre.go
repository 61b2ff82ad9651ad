package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/deploy"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/faulty"
	"github.com/streamgauge/streamgauge/testenv/fleet"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

var natsRestarted = fault{name: "NATS restarted", target: centre, run: func(s *site, during func()) {
	// In core mode, what the server has confirmed and not yet passed on goes with it. That is a stated limit.
	if !s.stream && s.delivery != "reply" {
		s.uplink.Cut()
		defer s.uplink.Restore()
		time.Sleep(time.Second)
		testenv.Must(s.t, s.js.Conn().FlushTimeout(testenv.Patience))
	}
	s.nats.Stop()
	during()
	s.nats.Start()
}}

func theUplink(s *site) *faulty.Link { return s.uplink }

var (
	uplinkCut         = linkFault("uplink cut", centre, theUplink, (*faulty.Link).Cut)
	uplinkSwallows    = linkFault("uplink swallows bytes", centre, theUplink, (*faulty.Link).Swallow)
	confirmationsLost = linkFault("uplink swallows confirmations", centre, theUplink, (*faulty.Link).SwallowReplies)
)

var publishDenied = fault{name: "NATS denies the publish", target: centre, lasts: 2 * time.Second, run: func(s *site, during func()) {
	s.nearest.Options.Configure = rig.Users(&server.Permissions{Publish: &server.SubjectPermission{Deny: []string{rig.Subject}}})
	s.nearest.Reload()
	during()
	s.nearest.Options.Configure = rig.Users(nil)
	s.nearest.Reload()
}}

// The plain subscriber stays, so a gateway that stepped down to core would lose results to it.
var streamGone = fault{
	name: "stream gone", lasts: stall, applies: func(s *site) bool { return s.stream },
	run: func(s *site, during func()) {
		s.await("the gateway has used the stream", func() bool { return s.reader.CatchUp() == nil && s.centre.Counted() > 0 })
		ctx, config := context.Background(), deploy.JetStream()
		subjects := config.Subjects
		cover := func(subjects ...string) {
			config.Subjects = subjects
			if _, err := s.js.UpdateStream(ctx, config); err != nil {
				testenv.Must(s.t, fmt.Errorf("change the stream: %w", err))
			}
		}
		cover("elsewhere")
		during()
		cover(subjects...)
	},
}

// The server here does not have this fault of NATS 2.10, so a subscriber answers in the stream's place.
var sequenceZero = fault{
	name: "stream acknowledges with sequence 0", lasts: 3 * time.Second, applies: streamGone.applies,
	run: func(s *site, during func()) {
		streamGone.run(s, func() {
			standIn, err := s.js.Conn().Subscribe(rig.Subject, func(m *nats.Msg) {
				_ = m.Respond([]byte(`{"stream":"QUALITY","seq":0,"duplicate":true}`)) // Silence is a failure too.
			})
			testenv.Must(s.t, err)
			during()
			testenv.Must(s.t, standIn.Unsubscribe())
		})
	},
}

// The leaf node goes on answering the gateway's flushes, and believes that the hub is subscribed.
var leafLinkSwallows = func() fault {
	f := linkFault("leaf node's link swallows bytes", centre, func(s *site) *faulty.Link { return s.leafLink }, (*faulty.Link).Swallow)
	f.lasts, f.applies = stall, func(s *site) bool { return s.leaf }
	return f
}()

var streamComesLate = fault{name: "a watcher takes results before there is a stream", run: func(s *site, during func()) {
	s.await("the watcher has taken results", func() bool { return len(s.subscriber.Results()) >= 2*s.Streams })
	during()
	s.createStream(deploy.JetStream())
	// Until then they are unconfirmed, and would give way to a full disk. That is a stated limit.
	taken := s.subscriber.Results()
	s.await("the stream has what the watcher took", func() bool {
		stored := map[string]bool{}
		for _, r := range s.centre.Results() {
			stored[r.ID] = true
		}
		return s.reader.CatchUp() == nil && !slices.ContainsFunc(taken, func(r fleet.Result) bool { return !stored[r.ID] })
	})
}}
