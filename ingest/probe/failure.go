package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/liberrors"
)

// Reason is why a camera is not measured.
type Reason string

// The reasons.
const (
	Unreachable  Reason = "unreachable"
	LoginRefused Reason = "login refused"
	NoSuchStream Reason = "no such stream"
	NoVideo      Reason = "no video"
	// Misbehaves is for an answer that RTSP does not allow, or an error of the camera's own.
	Misbehaves Reason = "bad answer"
)

// Failure is how a session ended. It holds no password, and nothing of the URL but its host.
type Failure struct {
	Reason Reason
	Detail string
}

func (f *Failure) Error() string { return string(f.Reason) + ": " + f.Detail }

// explain turns a client's error into a Failure. It never quotes the camera, which may repeat the URL or the login.
func (c Camera) explain(err error) *Failure {
	var (
		failure     *Failure
		status      liberrors.ErrClientBadStatusCode
		certificate *tls.CertificateVerificationError
		socket      *net.OpError
	)
	at := func(reason Reason, format string, args ...any) *Failure {
		return &Failure{reason, c.String() + " " + fmt.Sprintf(format, args...)}
	}
	switch {
	case errors.As(err, &failure):
		return failure
	case errors.As(err, &status):
		switch status.Code {
		case base.StatusUnauthorized, base.StatusForbidden:
			if c.User+c.Password == "" {
				return at(LoginRefused, "wants a user and a password")
			}
			return at(LoginRefused, "does not accept the user and password (%d)", status.Code)
		case base.StatusNotFound, base.StatusBadRequest, base.StatusGone, base.StatusSessionNotFound:
			return at(NoSuchStream, "has no stream at that path (%d)", status.Code)
		case base.StatusUnsupportedTransport:
			return at(NoVideo, "does not offer that transport")
		case base.StatusNotEnoughBandwidth, base.StatusServiceUnavailable:
			return at(NoVideo, "takes no further session (%d)", status.Code)
		}
		return at(Misbehaves, "answers with status %d", status.Code)
	case errors.As(err, &certificate):
		return at(Unreachable, "has a certificate that is not trusted: %.200v", certificate.Err)
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, new(liberrors.ErrClientTerminated)):
		return at(Unreachable, "does not answer")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return at(Unreachable, "closed the connection")
	case errors.As(err, &socket):
		return at(Unreachable, "cannot be reached: %v", socket.Err)
	case errors.As(err, new(liberrors.ErrClientSDPInvalid)):
		return at(NoVideo, "describes its stream in a way that cannot be read")
	case errors.As(err, new(tls.RecordHeaderError)):
		return at(Misbehaves, "does not speak TLS on that port")
	case errors.As(err, new(*url.Error)):
		return at(Misbehaves, "names an address that is not valid")
	}
	// What the library quotes comes after a colon or a quote.
	text := err.Error()
	if i := strings.IndexAny(text, `:'"(`); i >= 0 {
		text = text[:i]
	}
	return at(Misbehaves, "does not follow RTSP: %.100s", strings.TrimSpace(text))
}
