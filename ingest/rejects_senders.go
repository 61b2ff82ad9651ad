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

// sendersPerReason are kept. The one that has been quiet longest makes way.
const sendersPerReason = 200

var clientPort = regexp.MustCompile(`:\d+(\)?)$`)

type senderLog map[string]SenderRejects

func (l senderLog) add(r Reject, device string, n int) {
	name := cmp.Or(device, clientPort.ReplaceAllString(r.Client, "$1"), r.Topic)
	before, known := l[name]
	if !known && len(l) == sendersPerReason {
		delete(l, slices.MinFunc(slices.Collect(maps.Values(l)), func(a, b SenderRejects) int { return cmp.Compare(a.serial, b.serial) }).Sender)
	}
	l[name] = SenderRejects{name, before.Count + uint64(n), r}
}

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
	slices.SortFunc(found, func(a, b SenderRejects) int { return cmp.Compare(b.serial, a.serial) })
	return found
}
