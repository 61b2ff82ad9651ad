package notify

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/streamgauge/streamgauge/reporter/centre/incident"
)

// Message is a webhook's body: the incident, or a summary's list, and the words that other receivers get.
type Message struct {
	Event incident.News `json:"event"`
	*incident.Incident
	OpenedAs        string `json:"openedAs,omitempty"`
	DurationSeconds *int64 `json:"durationSeconds,omitempty"`

	Count     int                 `json:"count,omitempty"`
	Incidents []incident.Incident `json:"incidents,omitempty"`

	Text string `json:"text"`
	Link string `json:"link"`
}

// Wording says how notices are put.
type Wording struct {
	// BaseURL is where people reach the centre.
	BaseURL  string
	Location *time.Location
}

// maxLines is how many of a summary's incidents its text has. With the limits on names, it stays within a chat message.
const maxLines = 5

// Message words a notice.
func (w Wording) Message(n incident.Notice) Message {
	m := Message{Event: n.News, OpenedAs: n.OpenedAs, Link: strings.TrimRight(w.BaseURL, "/") + "/" + incident.PageOf(n.Incidents...)}
	var lines []string
	if n.News == incident.Summary {
		m.Count, m.Incidents, lines = n.Count, n.Incidents, []string{fmt.Sprintf("%d incidents:", n.Count)}
		for _, i := range n.Incidents[:min(len(n.Incidents), maxLines)] {
			lines = append(lines, w.sentence(&i, n.Time))
		}
		if n.Count > maxLines {
			lines = append(lines, fmt.Sprintf("And %d more.", n.Count-maxLines))
		}
	} else {
		m.Incident = &n.Incidents[0]
		m.DurationSeconds, lines = new(m.Length(n.Time)/1000), []string{w.sentence(m.Incident, n.Time)}
		if n.News == incident.Withdrawn {
			lines[0] = "Withdrawn, as later results do not bear it out: " + subject(m.Incident) + "."
		}
		for _, problem := range m.Problems[:min(len(m.Problems), maxLines)] {
			lines = append(lines, plain(problem, 300))
		}
	}
	m.Text = strings.Join(append(lines, m.Link), "\n")
	return m
}

func (w Wording) sentence(i *incident.Incident, now int64) string {
	start := time.UnixMilli(i.Start).In(w.Location).Format("2006-01-02 15:04:05 MST")
	length := (time.Duration(i.Length(now)) * time.Millisecond).Round(time.Second)
	text := fmt.Sprintf("%s since %s, for %v so far", subject(i), start, length)
	if i.End != nil {
		text = fmt.Sprintf("Over: %s from %s, for %v", subject(i), start, length)
	}
	if i.LostRateMax != nil {
		text += fmt.Sprintf("; peak loss %.1f%%", *i.LostRateMax)
	}
	return text + "."
}

func subject(i *incident.Incident) string {
	const most = 60
	site, stream := plain(i.Site, most), plain(i.DeviceNum, most)+"/"+plain(i.ChannelNum, 20)
	if i.Name != "" {
		stream = plain(i.Name, most) + " (" + stream + ")"
	}
	switch {
	case i.Kind == incident.Degraded:
		return "Bad video on " + stream + " at " + site
	case i.Kind == incident.Silent:
		return "Nothing from " + stream + " at " + site
	case i.Kind == incident.Unit:
		return fmt.Sprintf("Trouble on %d cameras of unit %s at %s", i.Streams, plain(i.UnitID, most), site)
	case len(i.Problems) > 0:
		return "A problem at site " + site
	}
	return "No heartbeat from site " + site
}

// markup is what a chat service would take for a mention, a link or a tag.
var markup = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "](", "] (", "`", "'")

// plain keeps users' text to one line of text.
func plain(text string, most int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
	if len(runes) > most {
		runes = append(runes[:most-1], '…')
	}
	return markup.Replace(string(runes))
}
