package decode

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Reason is the kind of a reject, fit for a metric label.
type Reason string

// The reasons for which the decoder rejects.
const (
	WrongTopic   Reason = "wrong_topic"
	TooLarge     Reason = "too_large"
	Empty        Reason = "empty"
	Malformed    Reason = "malformed"
	Conflict     Reason = "conflict"
	BadID        Reason = "bad_id"
	IDMismatch   Reason = "id_mismatch"
	BadLostRate  Reason = "bad_lost_rate"
	BadCounts    Reason = "bad_counts"
	BadTimestamp Reason = "bad_timestamp"
	Transform    Reason = "transform"
)

// Reasons lists every reason that Decode gives.
var Reasons = []Reason{WrongTopic, TooLarge, Empty, Malformed, Conflict, BadID, IDMismatch, BadLostRate, BadCounts, BadTimestamp, Transform}

// Reject says why part of a message, or all of it, gave no sample.
type Reject struct {
	Reason Reason
	// Cause is a sentence for whoever installs the device.
	Cause string
	// Excerpt is the start of the offending element. It is valid UTF-8, but may hold control characters.
	Excerpt string
	// Count is how many elements the reject stands for, at least 1. Cause and Excerpt describe the first.
	Count int
}

const (
	maxExcerpt = 200 // bytes of an element
	maxQuoted  = 64  // bytes of a value in a cause
	// maxDetailed is how many rejects of one message are kept apart. Later ones are counted by reason.
	maxDetailed = 16
)

// fault is a cause in parts, so that those beyond maxDetailed are never formatted.
// It reads: subject "value" problem "other" advice.
type fault struct {
	reason                                 Reason
	subject, value, problem, other, advice string
}

func (f *fault) cause() string {
	parts := []string{f.subject, quote(f.value), f.problem, quote(f.other), f.advice}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), " ")
}

func quote(s string) string {
	switch {
	case s == "":
		return ""
	case len(s) > maxQuoted:
		return strconv.Quote(head(s, maxQuoted)) + "…"
	}
	return strconv.Quote(s)
}

// head returns at most n bytes of s, without cutting a character in two.
func head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

type rejectList []Reject

func (l *rejectList) add(f *fault, element string) {
	if len(*l) >= maxDetailed {
		for i := len(*l) - 1; i >= 0; i-- {
			if (*l)[i].Reason == f.reason {
				(*l)[i].Count++
				return
			}
		}
	}
	// The clone lets go of the message, which may be 1 MiB.
	excerpt := strings.Clone(strings.ToValidUTF8(head(element, maxExcerpt), "?"))
	*l = append(*l, Reject{Reason: f.reason, Cause: f.cause(), Excerpt: excerpt, Count: 1})
}
