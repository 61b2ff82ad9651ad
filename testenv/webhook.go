package testenv

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
)

// Webhook keeps the bodies that are posted to it.
type Webhook struct {
	URL string
	// While Down is set it answers 503, and counts in Refused.
	Down    atomic.Bool
	Refused atomic.Int64

	mu     sync.Mutex
	bodies []string
}

// StartWebhook starts one that ends with the test.
func StartWebhook(t TB) *Webhook {
	hook := new(Webhook)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || hook.Down.Load() {
			hook.Refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.bodies = append(hook.bodies, string(body))
	}))
	t.Cleanup(server.Close)
	hook.URL = server.URL
	return hook
}

// Bodies returns those so far, in order.
func (w *Webhook) Bodies() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.bodies)
}
