package queue

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
)

type resendCmd struct {
	Since string `required:"" placeholder:"AGE" help:"Those that were sent in this time, such as 30m or 1d."`
}

type resendJSON struct {
	Results int64 `json:"resent"`
	Events  int64 `json:"resentEvents"`
}

// Run puts unconfirmed results and events back on their lists.
func (c *resendCmd) Run(ctx context.Context, q opened) error {
	if q.store == nil {
		return errors.New("only the gateway keeps unconfirmed results: leave out --queue and --prefix")
	}
	since, err := feed.ParseSince(c.Since, time.Now())
	if err != nil {
		return err
	}
	var n resendJSON
	if n.Results, err = q.store.Results.Resend(ctx, time.Since(since)); err == nil {
		n.Events, err = q.store.Events.Resend(ctx, time.Since(since))
	}
	if q.asJSON {
		return errors.Join(err, console.JSON(q.con, n, ""))
	}
	return errors.Join(err, q.con.Linef("Resending %s and %s.", english.Plural(int(n.Results), "result", ""), english.Plural(int(n.Events), "event", "")))
}
