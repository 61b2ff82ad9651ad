package ingest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// SenderRejects are one sender's for one reason, so that a noisy one takes a single row.
type SenderRejects struct {
	// Sender is the deviceNum in the topic, or else the client without its port, or else the topic.
	Sender string `json:"sender"`
	Count  uint64 `json:"count"`
	// Reject is the latest.
	Reject
}

// sendersPerReason are kept at least. At twice as many, the half that has been quiet longest makes way.
const sendersPerReason = 200

var clientPort = regexp.MustCompile(`:\d+(\)?)$`)

type senderLog map[string]SenderRejects

// add takes the deviceNum as the name, if there is one.
func (l senderLog) add(r Reject, name string, n int) {
	if name == "" {
		name = cmp.Or(clientPort.ReplaceAllString(r.Client, "$1"), r.Topic)
	}
	if l[name] = (SenderRejects{name, l[name].Count + uint64(n), r}); len(l) == 2*sendersPerReason {
		for _, quiet := range slices.SortedFunc(maps.Values(l), latestFirst)[sendersPerReason:] {
			delete(l, quiet.Sender)
		}
	}
}

func latestFirst(a, b SenderRejects) int { return cmp.Compare(b.serial, a.serial) }

// RejectsBySender returns those of a reason, or with "" of any, that have a text in them in any case. The latest come first.
func (p *Pipeline) RejectsBySender(reason, search string) []SenderRejects {
	l, found := p.writer.rejects, []SenderRejects{}
	l.mu.Lock()
	for its, senders := range l.senders {
		if reason == "" || reason == its {
			found = slices.AppendSeq(found, maps.Values(senders))
		}
	}
	l.mu.Unlock()
	search = strings.ToLower(search)
	found = slices.DeleteFunc(found, func(s SenderRejects) bool {
		return !strings.Contains(strings.ToLower(strings.Join([]string{s.Sender, s.Client, s.Topic, s.Cause, s.Payload}, "\n")), search)
	})
	slices.SortFunc(found, latestFirst)
	return found
}
