package store

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// dialect is all that differs between the databases. Statements are written for PostgreSQL, with a few words that it spells out.
type dialect struct {
	name  goose.Dialect
	words *strings.Replacer
	// inList replaces "IN LIST($1)", and list makes its argument.
	inList string
	list   func([]int64) any
	// newRollups selects what new results add to the roll-ups.
	newRollups string
	// prepares is set if the driver does not keep statements by itself.
	prepares bool
	// beginWrite lets writers take turns, if BEGIN has not. beginRead is run likewise.
	beginWrite, beginRead string
	migrating             func() ([]goose.ProviderOption, error)
	// stage puts rows of a table in a temporary one, named new_ and that table. insert puts them in
	// the table itself, under an ON CONFLICT clause. Each takes at least one row, once in a transaction.
	stage  func(t *tx, table string, rows [][]any)
	insert func(t *tx, table string, rows [][]any, onConflict string)
}

// commonWords are spelt the same in both. UNTOLD is the condition of a partial index, which a query must repeat to use it.
var commonWords = []string{
	"NEVER", fmt.Sprint(int64(timeline.Never)),
	"UNTOLD", fmt.Sprintf("(shown AND told <> CASE WHEN ended = %d THEN 'opened' ELSE 'closed' END AND (part_of = '' OR told = 'opened'))", int64(timeline.Never)),
}

var inList = regexp.MustCompile(`IN LIST\((\$\d+)\)`)

func (d *dialect) spell(statement string) string {
	return d.words.Replace(inList.ReplaceAllString(statement, d.inList))
}

// PostgreSQL's text cannot hold a NUL, and an id may.
var (
	escapeText   = strings.NewReplacer("\x01", "\x011", "\x00", "\x010")
	unescapeText = strings.NewReplacer("\x011", "\x01", "\x010", "\x00")
)
