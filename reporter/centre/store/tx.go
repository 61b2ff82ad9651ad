package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// tx is a transaction that keeps its first error. After that its statements do nothing and find nothing.
type tx struct {
	*dialect
	ctx  context.Context
	conn *sql.Conn
	sql  *sql.Tx
	err  error

	statements map[string]statement
}

type statement struct {
	text     string
	prepared *sql.Stmt
}

// transact commits unless a statement has failed.
func (d *dialect) transact(ctx context.Context, db *sql.DB, begin string, work func(*tx)) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &tx{dialect: d, ctx: ctx, conn: conn, statements: map[string]statement{}}
	if t.sql, err = conn.BeginTx(ctx, nil); err != nil {
		return err
	}
	defer func() { _ = t.sql.Rollback() }() // It fails after a commit, and on a connection that is lost anyway.
	if begin != "" {
		t.exec(begin)
	}
	if work(t); t.err != nil {
		return t.err
	}
	return t.sql.Commit()
}

func (t *tx) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// prepare also puts the arguments as the database takes them.
func (t *tx) prepare(text string, args []any) (statement, []any) {
	s, known := t.statements[text]
	if !known && t.err == nil {
		if s.text = t.spell(text); t.prepares {
			s.prepared, t.err = t.sql.PrepareContext(t.ctx, s.text)
		}
		t.statements[text] = s
	}
	taken := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			taken[i] = escapeText.Replace(arg)
		case []int64:
			taken[i] = t.list(arg)
		default:
			taken[i] = arg
		}
	}
	return s, taken
}

// exec returns how many rows it has changed.
func (t *tx) exec(text string, args ...any) (changed int64) {
	s, args := t.prepare(text, args)
	var result sql.Result
	switch {
	case t.err != nil:
	case s.prepared != nil:
		result, t.err = s.prepared.ExecContext(t.ctx, args...)
	default:
		result, t.err = t.sql.ExecContext(t.ctx, s.text, args...)
	}
	if t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// rows is a query that has not run yet.
type rows struct {
	t    *tx
	text string
	args []any
}

func (t *tx) query(text string, args ...any) rows { return rows{t, text, args} }

// each scans one row after another into the same variables. The loop's body must run no statement.
func (r rows) each(into ...any) func(yield func() bool) {
	return func(yield func() bool) {
		t := r.t
		s, args := t.prepare(r.text, r.args)
		var found *sql.Rows
		switch {
		case t.err != nil:
		case s.prepared != nil:
			found, t.err = s.prepared.QueryContext(t.ctx, args...)
		default:
			found, t.err = t.sql.QueryContext(t.ctx, s.text, args...)
		}
		if t.err != nil {
			return
		}
		defer func() { t.fail(errors.Join(found.Close(), found.Err())) }()
		for t.err == nil && found.Next() {
			if t.err = found.Scan(into...); t.err != nil {
				return
			}
			for _, variable := range into {
				if text, is := variable.(*string); is && strings.Contains(*text, "\x01") {
					*text = unescapeText.Replace(*text)
				}
			}
			if !yield() {
				return
			}
		}
	}
}

// one scans the first row, and reports whether there was any.
func (r rows) one(into ...any) bool {
	for range r.each(into...) {
		return true
	}
	return false
}

// numbers returns a single column.
func (r rows) numbers() (all []int64) {
	var n int64
	for range r.each(&n) {
		all = append(all, n)
	}
	return all
}
