package timeline

import (
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Mark stands for a result of one stream: its window's place in time, in a unit of the caller's choice, and a hash
// of its id. An id only has to differ from the few others of its window, so 8 bytes a result find all repeats.
type Mark uint64

// NewMark joins the two.
func NewMark(window, hash uint32) Mark { return Mark(window)<<32 | Mark(hash) }

// HashID is stored, so it never changes.
func HashID(id string) uint32 { return uint32(xxhash.Sum64String(id)) }

// Window is the first of NewMark's arguments.
func (m Mark) Window() uint32 { return uint32(m >> 32) }

// Hash is the second.
func (m Mark) Hash() uint32 { return uint32(m) }

// Marks are sorted.
type Marks []Mark

// Add reports whether the result is new, and whether it is the first of its window.
func (all *Marks) Add(m Mark) (added, first bool) {
	i, repeat := slices.BinarySearch(*all, m)
	if repeat {
		return false, false
	}
	known := i > 0 && (*all)[i-1].Window() == m.Window() || i < len(*all) && (*all)[i].Window() == m.Window()
	*all = slices.Insert(*all, i, m)
	return true, !known
}
