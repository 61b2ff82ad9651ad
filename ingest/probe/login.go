package probe

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/icholy/digest"
)

// login answers a camera's challenges. gortsplib's own has no qop, keeps its first nonce for good, and
// follows a redirect to any host, so it is never given the password.
type login struct {
	user, password string

	mu sync.Mutex
	// challenge is nil until there is one. basic stands in for it.
	challenge *digest.Challenge
	basic     bool
	uses      int
	// signed is set if the latest request had the login, and accepted once such a request has passed.
	signed, accepted bool
	// again is set if the latest request was refused for want of the challenge that came with that.
	again bool
}

func (l *login) sign(request *base.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch l.signed, l.again = l.basic || l.challenge != nil, false; {
	case l.challenge != nil:
		l.uses++
		// It fails only for a challenge that CanDigest refuses.
		answer, _ := digest.Digest(l.challenge, digest.Options{
			Method: string(request.Method), URI: request.URL.String(), Count: l.uses, Username: l.user, Password: l.password,
		})
		request.Header["Authorization"] = base.HeaderValue{answer.String()}
	case l.basic:
		request.Header["Authorization"] = base.HeaderValue{"Basic " + base64.StdEncoding.EncodeToString([]byte(l.user+":"+l.password))}
	}
}

func (l *login) observe(response *base.Response) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if response.StatusCode != base.StatusUnauthorized || l.user+l.password == "" {
		l.accepted = l.accepted || l.signed
		return
	}
	var challenge *digest.Challenge
	for _, offer := range response.Header["WWW-Authenticate"] {
		// MD5 goes first: cameras that offer SHA-256 beside it do not all take that.
		if c, err := digest.ParseChallenge(offer); err == nil && digest.CanDigest(c) && (challenge == nil || strings.HasPrefix(strings.ToUpper(challenge.Algorithm), "SHA")) {
			challenge = c
		}
		l.basic = l.basic || strings.HasPrefix(strings.ToLower(offer), "basic")
	}
	// A camera may send a new nonce with each refusal of a wrong password, so that alone is no reason to try again.
	renewed := challenge != nil && l.challenge != nil && challenge.Nonce != l.challenge.Nonce && (challenge.Stale || l.accepted)
	if challenge != nil && (l.challenge == nil || challenge.Nonce != l.challenge.Nonce) {
		l.challenge, l.uses = challenge, 0
	}
	l.again = renewed || !l.signed && (l.basic || challenge != nil)
}

// worthAgain reports whether the latest request is worth sending again.
func (l *login) worthAgain() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.again
}

const (
	// Cameras lock an account after five or so wrong passwords, for up to half an hour.
	mostRefusals = 3
	refusedPause = 30 * time.Minute
)

// account is one login at one host. The channels of a recorder share it, and must not lock it by all trying at once.
type account struct {
	// turn is held while the login is tried, unless it worked the last time.
	turn chan struct{}

	mu       sync.Mutex
	works    bool
	refusals int
	refused  time.Time
}

// try waits for its turn, and returns what to call with the outcome. That is nil if the login must rest, or ctx ends.
func (a *account) try(ctx context.Context) (done func(accepted, refused bool)) {
	a.mu.Lock()
	works := a.works
	a.mu.Unlock()
	if works {
		return a.note
	}
	select {
	case a.turn <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.refused) > refusedPause/2 {
		a.refusals = 0
	}
	switch {
	case a.works:
		<-a.turn
		return a.note
	case a.refusals >= mostRefusals:
		<-a.turn
		return nil
	}
	return func(accepted, refused bool) {
		a.note(accepted, refused)
		<-a.turn
	}
}

func (a *account) note(accepted, refused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if refused {
		a.works, a.refusals, a.refused = false, a.refusals+1, time.Now()
	} else if accepted {
		a.works, a.refusals = true, 0
	}
}
