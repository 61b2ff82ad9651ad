package centre

import (
	"context"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/feed"
	"github.com/streamgauge/streamgauge/reporter/centre/store"
)

type importCmd struct {
	Files []string `arg:"" name:"file" help:"The files, or - for standard input."`
}

// importBatch is small enough that a running centre does not wait long for its turn.
const importBatch = 5000

// Run can be stopped and run again, since nothing is counted twice.
func (cmd *importCmd) Run(ctx context.Context, con console.Console, c *Cmd) error {
	return c.withStore(func(s *store.Store) error {
		var total store.Outcomes
		var batch []store.Message
		commit := func() error {
			outcomes, err := s.Add(ctx, time.Now(), batch)
			total.Add(outcomes)
			batch = batch[:0]
			return err
		}
		for _, path := range cmd.Files {
			reader := feed.NewReader(con)
			err := reader.ReadFile(ctx, path, func(where string, data []byte) error {
				if message := store.Read(data, 0); message.Err() != nil {
					reader.Skip(where, data, message.Err())
				} else if batch = append(batch, message); len(batch) == importBatch {
					return commit()
				}
				return nil
			})
			if err == nil {
				err = commit()
			}
			if err != nil {
				return err
			}
			total.Unreadable += int64(reader.Count)
		}
		return con.Linef("%d results and %d events imported; %d were there already, %d are older than --keep-rollups, %d could not be read",
			total.Results, total.Events, total.Repeats, total.Expired, total.Unreadable)
	})
}
