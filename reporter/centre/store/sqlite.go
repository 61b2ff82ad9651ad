package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver.
)

var sqlite = &dialect{
	name: goose.DialectSQLite3,
	words: strings.NewReplacer(append([]string{
		"SERIAL_KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "CLUSTERED", "WITHOUT ROWID", "BYTES", "BLOB", "greatest(", "max(", "least(", "min(",
	}, commonWords...)...),
	inList: "IN (SELECT value FROM json_each($1))",
	list: func(values []int64) any {
		text, _ := json.Marshal(append([]int64{}, values...)) // Numbers cannot fail.
		return string(text)
	},
	prepares:  true,
	migrating: func() ([]goose.ProviderOption, error) { return nil, nil },
	stage:     stageSQLite,
}

// SQLite returns the store in a file, which is made if its folder exists.
func SQLite(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	open := func(options string, connections int) *sql.DB {
		file := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&_pragma=temp_store(memory)&" + options}
		db, _ := sql.Open("sqlite", file.String()) // It only looks the driver up.
		db.SetMaxOpenConns(connections)
		return db
	}
	// A commit is on the disk before its messages are acknowledged.
	const durable = "_txlock=immediate&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=journal_size_limit(33554432)&_pragma=cache_size(-16384)"
	return newStore(sqlite, open(durable, 1), open("_pragma=query_only(1)&_pragma=cache_size(-4096)", 3)), nil
}

func stageSQLite(ctx context.Context, _ *sql.Conn, tx *sql.Tx, table, like string, rows [][]any) error {
	if _, err := tx.ExecContext(ctx, "CREATE TEMP TABLE IF NOT EXISTS "+table+" AS SELECT * FROM "+like+" LIMIT 0; DELETE FROM "+table); err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, "INSERT INTO "+table+" VALUES (?"+strings.Repeat(",?", len(rows[0])-1)+")")
	if err != nil {
		return err
	}
	defer insert.Close()
	// The driver would start a goroutine for each row, to watch the context. The transaction watches it already.
	ctx = context.WithoutCancel(ctx)
	for _, row := range rows {
		if _, err := insert.ExecContext(ctx, row...); err != nil {
			return err
		}
	}
	return nil
}
