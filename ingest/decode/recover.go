package decode

import "strings"

// This file finds where a bad element ends. Stopping late loses its neighbours. Stopping early is
// worse: an object nested in it could be taken for a sample.

// patience is how much deeper the nesting may get, once a next sample is in sight, before a broken
// object counts as cut off. Each further cut-off object deepens it, so this keeps the work linear.
const patience = 4

// endOfBroken returns where reading goes on after the broken object that opens at start. If its
// brackets balance, that is its end. If not, it was cut off, and the next sample is the first { that
// cannot be one of its values, or that starts a line no further in than the broken object did.
func endOfBroken(text string, start int) int {
	var (
		open     = make([]byte, 0, maxDepth) // brackets not yet closed
		arrays   int                         // how many of them are [
		next     = len(text)
		margin   = max(indentation(text, start), 0)
		last     byte
		giveUpAt int // depth at which to settle for next
	)
	for i := start; i < len(text); i = nextMark(text, i) {
		switch c := text[i]; c {
		case '{', '[':
			if i > start {
				isValue := last == ':' || open[len(open)-1] == '['
				indent := indentation(text, i)
				startsLine := indent >= 0 && indent <= margin
				if next > i && (startsLine || c == '{' && !isValue && arrays == 0) {
					next, giveUpAt = i, len(open)+patience
				}
				if startsLine && !isValue || len(open) == giveUpAt {
					return next
				}
			}
			open = append(open, c)
			if c == '[' {
				arrays++
			}
		case '}', ']':
			if c == ']' && arrays == 0 { // It closes the array of samples.
				return min(next, i)
			}
			for closed := false; !closed; open = open[:len(open)-1] {
				isArray := open[len(open)-1] == '['
				if isArray {
					arrays--
				}
				closed = isArray == (c == ']')
			}
			if len(open) == 0 {
				return i + 1
			}
		}
		if !isSpace(text[i]) {
			last = text[i]
		}
	}
	return next
}

// endOfJunk returns the end of text that is no object: the end of its line or array element, or the
// next object, unless a key and a colon claim that as their value.
func endOfJunk(text string, start int, inArray bool) int {
	depth, last := 0, text[start]
	for i := nextMark(text, start); i < len(text); i = nextMark(text, i) {
		switch c := text[i]; {
		case isLineEnd(c) && (depth == 0 || i+1 < len(text) && text[i+1] == '{'):
			return i
		case c == '{' || c == '[':
			if depth == 0 && last != ':' {
				return i
			}
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
		case depth == 0 && inArray && (c == ',' || c == ']'):
			return i
		}
		if !isSpace(text[i]) {
			last = text[i]
		}
	}
	return len(text)
}

// nextMark returns the position after the byte at i, or after the string that opens there. A quote
// opens a string only if it closes where JSON allows, so that one lost quote does not turn all that
// follows inside out.
func nextMark(text string, i int) int {
	switch text[i] {
	case '\\':
		if i+1 < len(text) && (text[i+1] == '"' || text[i+1] == '\\') {
			return i + 2
		}
	case '"':
		if end := closingQuote(text, i); end >= 0 {
			after := strings.TrimLeft(text[end+1:], " \t")
			if after == "" || isLineEnd(after[0]) || strings.IndexByte(",:}]", after[0]) >= 0 {
				return end + 1
			}
		}
	}
	return i + 1
}

// indentation counts the spaces before position i on its line. It is -1 if anything else is there.
func indentation(text string, i int) int {
	before := strings.TrimRight(text[:i], " \t")
	if before != "" && !isLineEnd(before[len(before)-1]) {
		return -1
	}
	return i - len(before)
}
