package decode

import (
	"strconv"
	"strings"
)

// number is a decimal number in its written parts.
type number struct {
	negative        bool
	whole, fraction string // digits; one of them may be empty
	comma           bool   // the decimal mark was a comma
	exponent        int
}

// parseNumber reads 2.5, +2.5, .5, 2., 2,5 and 25e-1. Unlike strconv, it refuses hex, inf and 1_000.
func parseNumber(s string) (n number, ok bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		n.negative, s = s[0] == '-', s[1:]
	}
	n.whole, s = cutDigits(s)
	if s != "" && (s[0] == '.' || s[0] == ',') {
		n.comma = s[0] == ','
		n.fraction, s = cutDigits(s[1:])
	}
	if s != "" && lower(s[0]) == 'e' {
		exponent, err := strconv.ParseInt(s[1:], 10, 16)
		if err != nil {
			return n, false
		}
		n.exponent, s = int(exponent), ""
	}
	return n, s == "" && (n.whole != "" || n.fraction != "")
}

// float returns the nearest float64 to text, from which n was parsed. Overflow gives an infinity.
func (n number) float(text string) float64 {
	if n.comma {
		text = strings.Replace(text, ",", ".", 1)
	}
	f, _ := strconv.ParseFloat(text, 64) // parseNumber has checked the syntax.
	if f == 0 {
		return 0 // not -0
	}
	return f
}

// mayBeThousands reports whether the number is like 1,234, which is 1234 to some and 1.234 to others.
func (n number) mayBeThousands() bool {
	return n.comma && len(n.fraction) == 3 && n.whole != "" && len(n.whole) <= 3 && n.whole[0] != '0'
}

// digit returns the digit at index i of the whole and fraction together. They go on with zeros.
func (n number) digit(i int) int64 {
	if i < len(n.whole) {
		return int64(n.whole[i] - '0')
	}
	if i -= len(n.whole); i < len(n.fraction) {
		return int64(n.fraction[i] - '0')
	}
	return 0
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

func allDigits(s string) bool {
	_, rest := cutDigits(s)
	return rest == ""
}
