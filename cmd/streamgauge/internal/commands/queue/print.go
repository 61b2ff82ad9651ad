package queue

import (
	"cmp"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/streamgauge/streamgauge/delay"
)

// jobJSON has times in epoch milliseconds, or none if the record is damaged.
// A payload that is not UTF-8 goes in payloadBase64.
type jobJSON struct {
	ID            string      `json:"id"`
	State         delay.State `json:"state"`
	Added         int64       `json:"added,omitempty"`
	Due           int64       `json:"due,omitempty"`
	Attempts      int         `json:"attempts"`
	LastError     string      `json:"lastError"`
	Payload       *string     `json:"payload,omitempty"`
	PayloadBase64 []byte      `json:"payloadBase64,omitempty"`
}

func toJSON(job delay.Job) jobJSON {
	j := jobJSON{ID: job.ID, State: job.State, Attempts: job.Attempts, LastError: job.LastError}
	if !job.Added.IsZero() {
		j.Added, j.Due = job.Added.UnixMilli(), job.At.UnixMilli()
	}
	if utf8.Valid(job.Payload) {
		j.Payload = new(string(job.Payload))
	} else {
		j.PayloadBase64 = job.Payload
	}
	return j
}

// printTable shows an empty cell as a dash.
func (q opened) printTable(rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(cell, "-")
		}
	}
	return q.con.Table(rows)
}

// shorten cuts text to fit a column of the list; show has it in full.
func shorten(text string) string {
	const width = 48
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return fmt.Sprintf("%.*s…", width-1, text)
}

func due(job delay.Job) string {
	if job.State == delay.Parked {
		return ""
	}
	return timeText(job.At)
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}
