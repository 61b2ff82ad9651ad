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
		"SERIAL_KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "CLUSTERED", "WITHOUT ROWID", "OFTEN_UPDATED", "WITHOUT ROWID", "BYTES", "BLOB", "greatest(", "max(",
		// A whole number then takes a few bytes, not eight. total, unlike sum, cannot overflow on those.
		"DOUBLE PRECISION", "NUMERIC", "FLOAT_SUM(", "total(",
	}, commonWords...)...),
	inList: "IN (SELECT value FROM json_each($1))",
	list: func(values []int64) any {
		text, _ := json.Marshal(append([]int64{}, values...)) // Numbers cannot fail.
		return string(text)
	},
	newRollups: eachResult,
	prepares:   true,
	migrating:  func() ([]goose.ProviderOption, error) { return nil, nil },
	stage:      stageSQLite,
	insert:     insertSQLite,
}

// SQLite returns the store in a file, which is made if its folder exists.
func SQLite(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	open := func(options string, connections int) *sql.DB {
		file := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&" + options}
		db, _ := sql.Open("sqlite", file.String()) // It only looks the driver up.
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return db
	}
	// A commit is on the disk before its messages are acknowledged. Readers keep temporary files, with which sorting takes a third less time.
	const durable = "_pragma=temp_store(memory)&_txlock=immediate&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=journal_size_limit(33554432)&_pragma=cache_size(-16384)"
	return newStore(sqlite, open(durable, 1), open("_pragma=query_only(1)&_pragma=cache_size(-2048)", readers)), nil
}

func stageSQLite(t *tx, table string, rows [][]any) {
	t.exec("CREATE TEMP TABLE IF NOT EXISTS new_" + table + " AS SELECT * FROM " + table + " LIMIT 0")
	t.exec("DELETE FROM new_" + table)
	insertSQLite(t, "new_"+table, rows, "")
}

func insertSQLite(t *tx, table string, rows [][]any, onConflict string) {
	insert, _ := t.prepare("INSERT INTO "+table+" VALUES (?"+strings.Repeat(",?", len(rows[0])-1)+") "+onConflict, nil)
	// The driver would start a goroutine for each row, to watch the context. The transaction watches it already.
	ctx := context.WithoutCancel(t.ctx)
	for i := 0; i < len(rows) && t.err == nil; i++ {
		_, t.err = insert.prepared.ExecContext(ctx, rows[i]...)
	}
}
