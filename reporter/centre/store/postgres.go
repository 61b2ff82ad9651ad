package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

var postgres = &dialect{
	name: goose.DialectPostgres,
	words: strings.NewReplacer(append([]string{
		"SERIAL_KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "CLUSTERED", "", "BYTES", "BYTEA", "FLOAT_SUM(", "sum(",
		// A commit updates every row of a page. With room for that, it leaves the index alone and needs no vacuum.
		"OFTEN_UPDATED", "WITH (fillfactor = 45)",
	}, commonWords...)...),
	inList:     "= ANY($1)",
	list:       func(values []int64) any { return values },
	newRollups: groupedResults,
	// A centre that hangs loses its turn. Tables grow faster than their statistics, and every write has an index to use.
	beginWrite: "SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off; LOCK state IN EXCLUSIVE MODE",
	beginRead:  "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off",
	migrating: func() ([]goose.ProviderOption, error) {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 60))
		return []goose.ProviderOption{goose.WithSessionLocker(locker)}, err
	},
	stage:  stagePostgres,
	insert: insertPostgres,
}

// Postgres returns the store at a URL. It does not connect. The URL is asked for again for each
// connection's login, and its server and database stay the first one's.
func Postgres(url func() string) (*Store, error) {
	config, err := pgx.ParseConfig(url())
	if err != nil {
		// The library's own words may hold part of a password.
		return nil, errors.New("not a URL that PostgreSQL takes, or a file that it names cannot be read")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	// pgx would trust a connection that was used in the last second, though the server may have restarted since.
	ping := stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true })
	login := stdlib.OptionBeforeConnect(func(_ context.Context, next *pgx.ConnConfig) error {
		if latest, err := pgx.ParseConfig(url()); err == nil && latest.Host == next.Host {
			next.User, next.Password, next.TLSConfig = latest.User, latest.Password, latest.TLSConfig
		}
		return nil
	})
	writer, reader := stdlib.OpenDB(*config, ping, login), stdlib.OpenDB(*config, ping, login)
	writer.SetMaxOpenConns(2) // A migration takes one for its lock.
	reader.SetMaxOpenConns(readers)
	reader.SetMaxIdleConns(readers)
	return newStore(postgres, writer, reader), nil
}

func insertPostgres(t *tx, table string, rows [][]any, onConflict string) {
	stagePostgres(t, table, rows)
	t.exec("INSERT INTO " + table + " SELECT * FROM new_" + table + " " + onConflict)
}

func stagePostgres(t *tx, like string, rows [][]any) {
	table := "new_" + like
	if t.exec("CREATE TEMP TABLE IF NOT EXISTS " + table + " (LIKE " + like + ") ON COMMIT DELETE ROWS"); t.err != nil {
		return
	}
	t.err = t.conn.Raw(func(driver any) error {
		direct := driver.(*stdlib.Conn).Conn()
		described, err := direct.Prepare(t.ctx, table, "SELECT * FROM "+table)
		if err != nil {
			return err
		}
		var columns []string
		for _, field := range described.Fields {
			columns = append(columns, field.Name)
		}
		_, err = direct.CopyFrom(t.ctx, pgx.Identifier{table}, columns, pgx.CopyFromRows(rows))
		return err
	})
}
