package centreserver

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/streamgauge/streamgauge/reporter/centre/ranking"
	"github.com/streamgauge/streamgauge/reporter/centre/timeline"
)

// params are those of a request, with what is wrong with the ones that have been read. An empty one counts as not given.
type params struct {
	url.Values
	err error
}

func parseParams(query string) *params {
	p := new(params)
	p.Values, p.err = url.ParseQuery(query)
	for name, values := range p.Values {
		if !utf8.ValidString(values[0]) {
			p.refuse("%.40q is not UTF-8", name)
		}
	}
	return p
}

func (p *params) refuse(format string, args ...any) {
	p.err = errors.Join(p.err, fmt.Errorf(format, args...))
}

func (p *params) needed(name string) string {
	if p.Get(name) == "" {
		p.refuse("%s is missing", name)
	}
	return p.Get(name)
}

func (p *params) oneOf(name string, choices ...string) string {
	value := strings.ToLower(p.Get(name))
	if value != "" && !slices.Contains(choices, value) {
		p.refuse("%s=%.40q: must be one of %s", name, value, strings.Join(choices, ", "))
	}
	return value
}

// farFuture, in epoch ms, is after any record.
const farFuture = 1 << 50

// moment refuses epoch seconds, which would quietly mean 1970.
func (p *params) moment(name string, otherwise int64) int64 {
	text := strings.TrimSpace(p.Get(name))
	if text == "" {
		return otherwise
	}
	ms, err := strconv.ParseInt(text, 10, 64)
	if err != nil || ms < 0 || len(text) == 10 {
		p.refuse("%s=%.40q: must be epoch milliseconds, such as 1772403000000", name, text)
	}
	return min(ms, farFuture)
}

func (p *params) period() timeline.Period {
	period := timeline.Period{From: p.moment("from", p.moment("since", 0)), To: p.moment("to", timeline.Never)}
	if p.err == nil && period.To <= period.From {
		p.refuse("to is not after from")
	}
	return period
}

func (p *params) number(name string, otherwise int) int {
	n, err := strconv.Atoi(cmp.Or(p.Get(name), strconv.Itoa(otherwise)))
	if err != nil || n < 0 {
		p.refuse("%s=%.40q: must be a whole number, 0 or more", name, p.Get(name))
	}
	return n
}

func (p *params) csv() bool { return p.oneOf("format", "json", "csv") == "csv" }

func (p *params) reportQuery() ranking.Query {
	return ranking.Query{Period: p.period(), Shrink: p.Get("from") == "", Site: p.Get("site"), Unit: p.Get("unit"), Search: p.Get("q"), Top: p.number("top", 0)}
}

// ReportPath is the request that reportQuery reads as q.
func ReportPath(q ranking.Query) string {
	from := "from"
	if q.Shrink {
		from = "since"
	}
	return "/api/report?" + url.Values{
		from: {strconv.FormatInt(q.From, 10)}, "to": {strconv.FormatInt(q.To, 10)}, "top": {strconv.Itoa(q.Top)}, "site": {q.Site}, "unit": {q.Unit}, "q": {q.Search},
	}.Encode()
}
