package decode

import (
	"math/bits"
	"strings"
)

// maxDepth is how deep objects and arrays may nest in a sample, the sample itself included.
const maxDepth = 32

// scanner walks the elements of a message and picks the fields out of each in one pass. No JSON
// library reads nan or 2,5, keeps bad surrogates apart, and carries on after a broken element.
type scanner struct {
	text   string
	pos    int
	fields []field
	// notASample is the advice for an element that is no object.
	notASample string

	// openArrays counts the arrays around the current element.
	openArrays int
	// values holds the fields of the last element.
	values values
}

// match says which fields have a path through the current position, one bit a field.
type match struct {
	loose, exact uint32
}

// nextElement moves past whatever may stand between samples, and reports whether anything is left.
func (s *scanner) nextElement() bool {
	const byteOrderMark, recordSeparator = "\ufeff", 0x1e
	for ; s.pos < len(s.text); s.pos++ {
		switch c := s.text[s.pos]; {
		case isSpace(c), c == ',', c == recordSeparator:
		case c == '[':
			s.openArrays++
		case c == ']' && s.openArrays > 0:
			s.openArrays--
		case strings.HasPrefix(s.text[s.pos:], byteOrderMark):
			s.pos += len(byteOrderMark) - 1
		default:
			return true
		}
	}
	return false
}

// element reads the next element into s.values and returns its text. It moves past a broken one too.
func (s *scanner) element() (text string, f *fault) {
	start := s.pos
	if s.text[start] != '{' {
		s.pos = endOfJunk(s.text, start, s.openArrays > 0)
		return s.text[start:s.pos], &fault{reason: Malformed, problem: `expected a JSON object such as {"lostRate":2.5}`, advice: s.notASample}
	}
	clear(s.values[:len(s.fields)])
	all := uint32(1)<<len(s.fields) - 1
	if f = s.object(0, match{all, all}); f != nil {
		s.pos = endOfBroken(s.text, start)
	}
	return s.text[start:s.pos], f
}

// object reads from { to }. Its keys are compared with step number depth of each path.
func (s *scanner) object(depth int, m match) *fault {
	s.pos++
	for s.peek() != '}' {
		if s.peek() != '"' {
			return s.expected("a key in double quotes")
		}
		key, f := s.quoted()
		if f != nil {
			return f
		}
		if s.peek() != ':' {
			return s.expected("a colon")
		}
		s.pos++
		if f := s.value(depth, s.matchKey(m, depth, key), true); f != nil {
			return f
		}
		if !s.comma() && s.peek() != '}' {
			return s.expected("a comma or }")
		}
	}
	s.pos++
	return nil
}

func (s *scanner) array(depth int, m match) *fault {
	s.pos++
	for index := 0; s.peek() != ']'; index++ {
		if f := s.value(depth, s.matchIndex(m, depth, index), false); f != nil {
			return f
		}
		if !s.comma() && s.peek() != ']' {
			return s.expected("a comma or ]")
		}
	}
	s.pos++
	return nil
}

func (s *scanner) matchKey(m match, depth int, key string) (next match) {
	if m.loose != 0 {
		key = unescape(key)
	}
	for rest := m.loose; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros32(rest)
		if want := s.fields[i].path[depth].key; key == want {
			next.loose |= 1 << i
			next.exact |= 1 << i & m.exact
		} else if SameKey(key, want) {
			next.loose |= 1 << i
		}
	}
	return next
}

func (s *scanner) matchIndex(m match, depth, index int) (next match) {
	for rest := m.loose; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros32(rest); s.fields[i].path[depth].index == index {
			next.loose |= 1 << i
		}
	}
	next.exact = next.loose & m.exact
	return next
}

// value reads one value and gives it to the fields whose paths end here.
func (s *scanner) value(depth int, m match, inObject bool) (f *fault) {
	var ending uint32
	for rest := m.loose; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros32(rest); len(s.fields[i].path) == depth+1 {
			ending |= 1 << i
		}
	}
	m.loose &^= ending

	var found value
	switch c := s.peek(); c {
	case '"':
		found.kind = quoted
		if found.text, f = s.quoted(); ending != 0 {
			found.text = unescape(found.text)
		}
	case '{', '[':
		start := s.pos
		if depth+1 == maxDepth {
			return &fault{reason: TooLarge, problem: "objects and arrays are nested over 32 deep"}
		} else if c == '{' {
			f = s.object(depth+1, m)
		} else {
			f = s.array(depth+1, m)
		}
		found = value{kind: nested, text: s.text[start:s.pos]}
	default:
		if found = s.bare(inObject); found.text == "" {
			return s.expected("a value")
		}
	}
	for ; ending != 0; ending &= ending - 1 {
		i := bits.TrailingZeros32(ending)
		found.exact = s.fields[i].configured && m.exact&(1<<i) != 0
		s.values[i].set(found)
	}
	return f
}

// quoted reads a string and returns it without its quotes, escapes unresolved.
func (s *scanner) quoted() (string, *fault) {
	start := s.pos
	end := closingQuote(s.text, start)
	if end < 0 {
		return "", &fault{reason: Malformed, problem: "a string has no closing quote; was the message cut off?"}
	}
	s.pos = end + 1
	return s.text[start+1 : end], nil
}

// closingQuote finds the end of the string that opens at start, or -1 if its line ends first.
func closingQuote(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i
		case '\n', '\r':
			return -1
		case '\\':
			if i+1 < len(text) && !isLineEnd(text[i+1]) {
				i++
			}
		}
	}
	return -1
}

// bare reads an unquoted value. In an object no key can start with a digit, so a comma between two
// digits belongs to the number: printf writes that in many locales.
func (s *scanner) bare(inObject bool) value {
	text, end := s.text, s.pos
	for ; end < len(text); end++ {
		c := text[end]
		if isDigit(c) || c == ',' && inObject && isDigit(text[end-1]) && end+1 < len(text) && isDigit(text[end+1]) {
			continue
		}
		if isSpace(c) || strings.IndexByte(`,"{}[]`, c) >= 0 {
			break
		}
	}
	word := text[s.pos:end]
	s.pos = end
	if isNull(word) {
		return value{kind: null, text: word}
	}
	return value{kind: bare, text: word}
}

// peek skips spaces and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.text); s.pos++ {
		if c := s.text[s.pos]; !isSpace(c) {
			return c
		}
	}
	return 0
}

func (s *scanner) comma() bool {
	if s.peek() != ',' {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) expected(what string) *fault {
	if s.pos == len(s.text) {
		return &fault{reason: Malformed, problem: "the message ends inside an object; was it cut off?"}
	}
	return &fault{reason: Malformed, subject: "broken JSON: expected " + what, problem: "at", other: head(s.text[s.pos:], 24)}
}

// isNull knows JSON's and Python's words for nothing.
func isNull(word string) bool {
	return len(word) == 4 && (strings.EqualFold(word, "null") || strings.EqualFold(word, "none"))
}

// isLineEnd counts NUL, with which C firmware ends and pads its messages.
func isLineEnd(c byte) bool { return c == '\n' || c == '\r' || c == 0 }
func isSpace(c byte) bool   { return c <= ' ' && (c == ' ' || c == '\t' || isLineEnd(c)) }
func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
