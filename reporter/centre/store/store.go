// Package store keeps results, events and incidents in SQLite or PostgreSQL, and answers from them. Writers take
// turns, also across processes, and each leaves roll-ups and incidents in step with what it has stored. Times are epoch ms.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"
)

// Store connects, and migrates the schema, when it is first used and after a failure.
type Store struct {
	*dialect
	writer, reader *sql.DB
	migrated       atomic.Bool
	// turn is held by the one that writes or migrates, and guards ids.
	turn chan struct{}
	ids  catalog
}

// readers is enough connections for a report and a look at the health beside it.
const readers = 4

func newStore(d *dialect, writer, reader *sql.DB) *Store {
	return &Store{dialect: d, writer: writer, reader: reader, turn: make(chan struct{}, 1)}
}

// Close releases the connections.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

//go:embed migrations/1.sql
var migration1 string

// ErrNewer means that a later release has used the database.
var ErrNewer = errors.New("the database is of a later release")

func (s *Store) migrate(ctx context.Context) error {
	if s.migrated.Load() {
		return nil
	}
	options, err := s.migrating()
	if err != nil {
		return err
	}
	for i, text := range []string{migration1} {
		options = append(options, goose.WithGoMigrations(goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, s.spell(text))
			return err
		}}, nil)))
	}
	provider, err := goose.NewProvider(s.name, s.writer, nil, append(options, goose.WithTableName("migrations"), goose.WithDisableGlobalRegistry(true))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		err = fmt.Errorf("%w: its schema is version %d, and this one knows %d", ErrNewer, current, known)
	}
	s.migrated.Store(err == nil)
	return err
}

// inTurn runs f on a schema that is up to date, while no other goroutine writes.
func (s *Store) inTurn(ctx context.Context, f func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	return f()
}

func (s *Store) read(ctx context.Context, work func(*tx)) error {
	if !s.migrated.Load() {
		if err := s.inTurn(ctx, func() error { return nil }); err != nil {
			return err
		}
	}
	return s.transact(ctx, s.reader, s.beginRead, work)
}

// writeWithin bounds a transaction, so that a database that hangs shows as a failure.
const writeWithin = time.Minute

// state is the one row of that table.
type state struct{ clock, earliest, windowsFrom, rollupsFrom, unreadable int64 }

func (t *tx) readState() (s state) {
	t.query(`SELECT clock, earliest, windows_from, rollups_from, unreadable FROM state`).one(&s.clock, &s.earliest, &s.windowsFrom, &s.rollupsFrom, &s.unreadable)
	return s
}

// writer is a transaction that has its turn.
type writer struct {
	*tx
	state
	*catalog
	renames
	// now is the time on the wall. Rules go by the state's clock, which is behind it while messages wait.
	now int64
	// regroup holds, for each unit whose incidents may have changed, the earliest start that is affected.
	regroup map[unit]int64
}

func (s *Store) write(ctx context.Context, now time.Time, work func(*writer)) error {
	ctx, cancel := context.WithTimeout(ctx, writeWithin)
	defer cancel()
	return s.inTurn(ctx, func() error {
		err := s.transact(ctx, s.writer, s.beginWrite, func(t *tx) {
			before := t.readState()
			w := &writer{tx: t, state: before, catalog: s.ids.ready(), renames: t.readRenames(), now: now.UnixMilli(), regroup: map[unit]int64{}}
			w.clock = min(w.clock, w.now) // The wall's may have been set back.
			if work(w); w.state != before {
				t.exec(`UPDATE state SET clock = $1, earliest = $2, windows_from = $3, rollups_from = $4, unreadable = $5`,
					w.clock, w.earliest, w.windowsFrom, w.rollupsFrom, w.unreadable)
			}
		})
		if err != nil {
			// New ids are rolled back, and the database that comes back may be another.
			s.ids = catalog{}
			s.migrated.Store(false)
		}
		return err
	})
}

// ID is the same for every centre on this database, and differs from any other's.
func (s *Store) ID(ctx context.Context) (id string, err error) {
	err = s.write(ctx, time.Now(), func(w *writer) {
		w.exec(`UPDATE state SET id = $1 WHERE id = ''`, rand.Text()[:10])
		w.query(`SELECT id FROM state`).one(&id)
	})
	return id, err
}

// The lengths of time that results are rolled up over.
const (
	minute     = int64(60_000)
	tenMinutes = 10 * minute
	hour       = 60 * minute
	day        = 24 * hour
)

func floor(ms, length int64) int64 { return ms - ms%length }

// starts lists the spans of a length that overlap [from, to).
func starts(from, to, length int64) (all []int64) {
	for start := floor(from, length); start < to; start += length {
		all = append(all, start)
	}
	return all
}
