package credentials

import (
	"crypto/tls"
	"sync/atomic"
)

// Reloadable is a value that can be replaced while it is in use. Ask for it anew for each connection.
type Reloadable[T comparable] struct{ current atomic.Pointer[T] }

// Secret is a password or a token, and TLS a link's certificates. Both are nil where there is none.
type (
	Secret = *Reloadable[string]
	TLS    = *Reloadable[*tls.Config]
)

// Hold returns one that starts with a value, or nil for the zero value.
func Hold[T comparable](value T) *Reloadable[T] {
	if value == *new(T) {
		return nil
	}
	r := new(Reloadable[T])
	r.Set(value)
	return r
}

// Get returns the zero value if r is nil.
func (r *Reloadable[T]) Get() (value T) {
	if r != nil {
		value = *r.current.Load()
	}
	return value
}

// Set leaves connections that are open as they are.
func (r *Reloadable[T]) Set(value T) { r.current.Store(&value) }
