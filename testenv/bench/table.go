package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// table collects each figure over the runs.
type table struct{ rows []*row }

type row struct {
	name   string
	values []float64
	// target is empty if the figure has none.
	target string
	met    func(float64) bool
}

func (t *table) add(name string, value float64) *row {
	fmt.Printf("  %s: %s\n", name, number(value))
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.name == name })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, &row{name: name})
	}
	t.rows[i].values = append(t.rows[i].values, value)
	return t.rows[i]
}

func (r *row) atMost(limit float64) {
	r.target, r.met = "at most "+number(limit), func(v float64) bool { return v <= limit }
}

func (r *row) atLeast(limit float64) {
	r.target, r.met = "at least "+number(limit), func(v float64) bool { return v >= limit }
}

func (t *table) print(to io.Writer) {
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nmeasure\tmedian\tlowest\thighest\ttarget\t")
	for _, r := range t.rows {
		slices.Sort(r.values)
		n, verdict := len(r.values), ""
		median := (r.values[(n-1)/2] + r.values[n/2]) / 2
		if r.met != nil && !r.met(median) {
			verdict = "MISSED"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", r.name, number(median), number(r.values[0]), number(r.values[n-1]), r.target, verdict)
	}
	w.Flush()
}

func number(value float64) string { return humanize.CommafWithDigits(value, 2) }
