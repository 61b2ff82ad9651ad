package decode

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

const maxIDLength = 256 // bytes

// readIDs takes each id from the payload, or else from the topic. Ids are never trimmed or
// normalised: "cam 1 ", 007 and 1.0 might each be another stream than "cam 1", 7 and 1.
func (d *Decoder) readIDs(sample *telemetry.Sample, v *values, m *message) *fault {
	ids := m.topic.ids
	if spellsTail(v[deviceField].text, v[channelField].text, m.topic.tail) {
		ids[deviceField], ids[channelField] = "", ""
	}
	for i, fromTopic := range ids {
		label, given := d.fields[i].label, v[i]
		if given.kind == absent || given.kind == null || i == unitField && isBlank(given.text) {
			switch {
			case fromTopic == "" && i == unitField:
				continue
			case fromTopic == "":
				return &fault{reason: BadID, subject: label, problem: "is in neither the payload nor the topic"}
			case i == channelField && m.topic.deeper:
				return &fault{reason: BadID, subject: label, problem: "is not in the payload, and the topic has more levels than ids; place them with", advice: d.names.TopicPattern}
			}
			given = value{kind: quoted, text: fromTopic}
		}
		if problem := idProblem(given, m.transcoded); problem != "" {
			return &fault{reason: BadID, subject: label, value: given.text, problem: problem}
		}
		if fromTopic == "" {
			ids[i] = strings.Clone(given.text) // The clone lets go of the message.
		} else if given.text != fromTopic {
			return &fault{reason: IDMismatch, subject: label, value: given.text, problem: "contradicts the topic's", other: fromTopic,
				advice: "(if the ids are elsewhere in the topic, set " + d.names.TopicPattern + ")"}
		}
	}
	sample.DeviceNum, sample.ChannelNum, sample.UnitID = ids[deviceField], ids[channelField], ids[unitField]
	return nil
}

// spellsTail reports whether ids that hold slashes, and so take several levels, agree with the topic.
func spellsTail(device, channel, tail string) bool {
	if !strings.Contains(device, "/") && !strings.Contains(channel, "/") {
		return false
	}
	return tail == device || tail == device+"/"+channel
}

// IDProblem says why a text from elsewhere cannot be an id, as the end of a sentence about it, or is empty.
func IDProblem(text string) string { return idProblem(value{kind: quoted, text: text}, false) }

func idProblem(v value, transcoded bool) string {
	switch {
	case v.kind == nested, v.kind == bare && !isPlainNumber(v.text):
		// A number with an exponent has been through a float, and may have lost its last digits.
		return "is neither a string nor a number in plain digits; send it in double quotes"
	case len(v.text) > maxIDLength:
		return "is longer than 256 bytes"
	case !utf8.ValidString(v.text), transcoded && strings.ContainsRune(v.text, utf8.RuneError):
		return "is not UTF-8 text, or has a broken escape"
	case isBlank(v.text):
		return "is blank"
	}
	return ""
}

func isPlainNumber(s string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	return whole != "" && allDigits(whole) && allDigits(fraction)
}

// isBlank reports whether s has no visible character.
func isBlank(s string) bool {
	for _, r := range s {
		if !unicode.IsSpace(r) && !unicode.IsControl(r) && (r < utf8.RuneSelf || !unicode.Is(unicode.Cf, r)) {
			return false
		}
	}
	return true
}
