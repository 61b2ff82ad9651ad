package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/bluenviron/gortsplib/v5/pkg/headers"
)

// session is one connection to a camera, over one transport. gortsplib speaks RTSP for it.
type session struct {
	Camera
	transport Transport
	client    gortsplib.Client
	login     login
	meter     meter
	began     time.Time

	// Both are set on the client's goroutine, during a call to it. location is where DESCRIBE was redirected to.
	local    net.IP
	location string
	// source is the only address whose packets count over UDP, and channel the only one over TCP.
	source  atomic.Pointer[net.IP]
	channel atomic.Int32
}

const never = 100 * 365 * 24 * time.Hour

func newSession(c Camera, transport Transport, trusted *tls.Config) *session {
	s := &session{Camera: c, transport: transport, login: login{user: c.User, password: c.Password}, began: time.Now()}
	protocol := gortsplib.ProtocolUDP
	if s.meter.reliable = transport == TCP; s.meter.reliable {
		protocol = gortsplib.ProtocolTCP
	}
	noting := func(dial func(context.Context, string, string) (net.Conn, error)) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			s.local = conn.LocalAddr().(*net.TCPAddr).IP
			if s.source.Store(&conn.RemoteAddr().(*net.TCPAddr).IP); transport == TCP {
				conn = newInterleaved(conn, s)
			}
			return conn, nil
		}
	}
	s.client = gortsplib.Client{
		Scheme: c.address.Scheme, Host: c.address.Host, Protocol: &protocol, UserAgent: "streamgauge", AnyPortEnable: true,
		// The session's own limits apply, since the client does not see the packets.
		ReadTimeout: never, InitialUDPReadTimeout: never, WriteTimeout: 2 * time.Second,
		DialContext: noting(new(net.Dialer).DialContext), DialTLSContext: noting((&tls.Dialer{Config: trusted}).DialContext), ListenPacket: s.listen,
		OnRequest: s.login.sign, OnResponse: s.observe,
		// Left out, these would write to standard error.
		OnTransportSwitch: func(error) {}, OnPacketsLost: func(uint64) {}, OnDecodeError: func(error) {},
	}
	return s
}

// listen binds only the address that the camera was reached from. RTP takes the even port.
func (s *session) listen(_, address string) (net.PacketConn, error) {
	local, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	if !s.local.IsLinkLocalUnicast() {
		local.IP = s.local
	}
	conn, err := net.ListenUDP("udp", local)
	if err != nil || local.Port%2 == 1 {
		return conn, err
	}
	socket, err := newRTPSocket(conn, s)
	if err != nil {
		conn.Close()
	}
	return socket, err
}

// observe sees each answer before the client does.
func (s *session) observe(response *base.Response) {
	s.login.observe(response)
	// Without it the client does not follow.
	if location := response.Header["Location"]; len(location) > 0 {
		s.location = location[0]
		delete(response.Header, "Location")
	}
	var transport headers.Transport
	if transport.Unmarshal(response.Header["Transport"]) == nil {
		if ip := net.ParseIP(*cmp.Or(transport.Source2, new(""))); ip != nil && !ip.IsUnspecified() {
			s.source.Store(&ip)
		}
		if transport.InterleavedIDs != nil {
			s.channel.Store(int32(transport.InterleavedIDs[0]))
		}
	}
	// The client sends a keep-alive 5 s before the timeout. One that only fetches a new nonce must leave time for another.
	var id headers.Session
	if id.Unmarshal(response.Header["Session"]) == nil {
		id.Timeout = new(min(*cmp.Or(id.Timeout, new(uint(60))), 90)/3 + 5)
		response.Header["Session"] = id.Marshal()
	}
}

// ask sends a request again as long as it is refused only for want of the latest challenge.
func (s *session) ask(request func() error) error {
	err := request()
	for range 2 {
		if err == nil || !s.login.worthAgain() {
			break
		}
		err = request()
	}
	return err
}

// describe logs in when the account lets it.
func (s *session) describe(ctx context.Context, a *account) (described *description.Session, err error) {
	request := func() (err error) {
		described, _, err = s.client.Describe((*base.URL)(&s.address))
		return err
	}
	err = request()
	if err == nil || !s.login.worthAgain() {
		return described, err
	}
	done := a.try(ctx)
	if done == nil {
		return nil, cmp.Or[error](ctx.Err(), &Failure{LoginRefused, s.String() + " has refused this user and password for other streams"})
	}
	err = s.ask(request)
	done(err == nil, err != nil && s.explain(err).Reason == LoginRefused)
	return described, err
}

// play starts the first video track.
func (s *session) play(described *description.Session) error {
	i := slices.IndexFunc(described.Medias, func(m *description.Media) bool { return m.Type == description.MediaTypeVideo && !m.IsBackChannel })
	if i < 0 {
		return &Failure{NoVideo, s.String() + " offers no video track at that path"}
	}
	// The client is kept from knowing the codec, or it would look into payloads, and refuse some over UDP.
	video := *described.Medias[i]
	clockRate := cmp.Or(max(video.Formats[0].ClockRate(), 0), 90_000)
	s.meter.expect(clockRate)
	video.Formats = slices.Clone(video.Formats)
	for i, f := range video.Formats {
		video.Formats[i] = &format.Generic{PayloadTyp: f.PayloadType(), ClockRat: clockRate}
	}
	err := s.ask(func() error {
		_, err := s.client.Setup(described.BaseURL, &video, 0, 0)
		return err
	})
	if err != nil {
		return errors.Join(errTransport, err)
	}
	return s.ask(func() error {
		_, err := s.client.Play(nil)
		return err
	})
}

// errTransport marks a failure that another transport may not have.
var errTransport = errors.New("over this transport")
