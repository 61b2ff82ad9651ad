package camera

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/conn"
	"github.com/bluenviron/gortsplib/v5/pkg/headers"
)

// Stream is what a server has at one path.
type Stream struct {
	Script
	// NoUDP refuses UDP, and BlockUDP grants it and sends nothing, as behind a firewall.
	NoUDP, BlockUDP      bool
	AudioOnly, VideoOnly bool
	// Over TCP, packets are held up for StallFor, from StallAt on.
	StallAt, StallFor time.Duration
	// Answer, if set, is sent in place of the description.
	Answer *base.Response
}

// Config describes a camera, or a recorder with several.
type Config struct {
	// Streams are by path, without its first slash.
	Streams map[string]Stream
	Login   Login
	// TLS makes it rtsps.
	TLS *tls.Config
	// Addr is a free port of loopback if it is empty.
	Addr string
	// Timeout ends a session that has had no request accepted for so many seconds. It is 60 if it is 0.
	Timeout uint
}

// Server is a running camera.
type Server struct {
	Config
	listener net.Listener
	serving  sync.WaitGroup
	closed   chan struct{}

	mu    sync.Mutex
	stats Stats
	// counts are by path.
	counts map[string]Count
}

// Stats are since the start.
type Stats struct {
	// Logins are the requests that had one, and Refused those of them with a wrong password.
	Logins, Refused int
	Plays           int
}

// Start listens.
func Start(cfg Config) (*Server, error) {
	listener, err := net.Listen("tcp", cmp.Or(cfg.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	if cfg.Addr, cfg.Timeout = listener.Addr().String(), cmp.Or(cfg.Timeout, 60); cfg.TLS != nil {
		listener = tls.NewListener(listener, cfg.TLS)
	}
	s := &Server{Config: cfg, listener: listener, closed: make(chan struct{}), counts: map[string]Count{}}
	s.serving.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			s.serving.Go(func() { s.serve(socket) })
		}
	})
	return s, nil
}

// Close ends every session.
func (s *Server) Close() {
	if s.listener.Close() == nil {
		close(s.closed)
	}
	s.serving.Wait()
}

// URL is that of a path, without a login.
func (s *Server) URL(path string) string {
	if s.TLS != nil {
		return "rtsps://" + s.Addr + "/" + path
	}
	return "rtsp://" + s.Addr + "/" + path
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Count returns the truth about a path's latest session.
func (s *Server) Count(path string) Count {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[path]
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// client is one connection.
type client struct {
	*Server
	socket  net.Conn
	ended   chan struct{}
	writing sync.Mutex
	nonce   nonce

	// path is the one that was described, and udp is nil over TCP.
	path string
	udp  *net.UDPConn
}

func (s *Server) serve(socket net.Conn) {
	c := &client{Server: s, socket: socket, ended: make(chan struct{})}
	defer close(c.ended)
	s.serving.Go(func() {
		select {
		case <-s.closed:
		case <-c.ended:
		}
		socket.Close()
	})
	defer func() {
		if c.udp != nil {
			c.udp.Close()
		}
	}()
	for wire := conn.NewConn(bufio.NewReader(socket), socket); ; {
		message, err := wire.Read()
		if err != nil {
			return
		}
		request, isRequest := message.(*base.Request)
		if !isRequest {
			continue
		}
		response := c.challenge(request)
		if response == nil {
			_ = socket.SetReadDeadline(time.Now().Add(time.Duration(s.Timeout) * time.Second)) // If it is closed, the read says so.
			response = c.answer(request)
		}
		response.Header["CSeq"] = request.Header["CSeq"]
		c.writing.Lock()
		err = wire.WriteResponse(response)
		c.writing.Unlock()
		if err != nil || request.Method == base.Teardown {
			return
		}
		if request.Method == base.Play && response.StatusCode == base.StatusOK {
			s.update(func() { s.stats.Plays++ })
			s.serving.Go(c.play)
		}
	}
}

func status(code base.StatusCode) *base.Response {
	return &base.Response{StatusCode: code, Header: base.Header{}}
}

const (
	sessionText = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 0.0.0.0\r\nt=0 0\r\n"
	audioText   = "m=audio 0 RTP/AVP 8\r\na=control:audio\r\n"
	videoText   = "m=video 0 RTP/AVP 96\r\na=control:video\r\na=rtpmap:96 H264/90000\r\n" +
		"a=fmtp:96 packetization-mode=1;sprop-parameter-sets=Z0LACtkewEQAAAMABAAAAwDIPEiZIA==,aMuDyyA=\r\n"
)

func (c *client) answer(request *base.Request) *base.Response {
	response := status(base.StatusOK)
	switch request.Method {
	case base.Options:
		response.Header["Public"] = base.HeaderValue{"OPTIONS, DESCRIBE, SETUP, PLAY, GET_PARAMETER, TEARDOWN"}
	case base.Describe:
		c.path = strings.TrimPrefix(request.URL.Path, "/")
		stream, known := c.Streams[c.path]
		switch {
		case !known:
			return status(base.StatusNotFound)
		case stream.Answer != nil:
			response.StatusCode, response.StatusMessage, response.Body = stream.Answer.StatusCode, stream.Answer.StatusMessage, stream.Answer.Body
			for name, value := range stream.Answer.Header {
				response.Header[name] = value
			}
			return response
		}
		// The audio comes first, and never plays.
		if response.Body = []byte(sessionText); !stream.VideoOnly {
			response.Body = append(response.Body, audioText...)
		}
		if !stream.AudioOnly {
			response.Body = append(response.Body, videoText...)
		}
		response.Header["Content-Type"], response.Header["Content-Base"] = base.HeaderValue{"application/sdp"}, base.HeaderValue{c.URL(c.path) + "/"}
	case base.Setup:
		return c.setUp(request)
	}
	return response
}

func (c *client) setUp(request *base.Request) *base.Response {
	var transport headers.Transport
	if transport.Unmarshal(request.Header["Transport"]) != nil || !strings.HasSuffix(request.URL.Path, "/video") {
		return status(base.StatusUnsupportedTransport)
	}
	if transport.Protocol == headers.TransportProtocolUDP {
		if c.Streams[c.path].NoUDP || transport.ClientPorts == nil || c.udp != nil {
			return status(base.StatusUnsupportedTransport)
		}
		var err error
		local, remote := c.socket.LocalAddr().(*net.TCPAddr), c.socket.RemoteAddr().(*net.TCPAddr)
		if c.udp, err = net.DialUDP("udp", &net.UDPAddr{IP: local.IP}, &net.UDPAddr{IP: remote.IP, Port: transport.ClientPorts[0]}); err != nil {
			return status(base.StatusInternalServerError)
		}
		// Receiver reports go to the same socket, which reads none.
		port := c.udp.LocalAddr().(*net.UDPAddr).Port
		transport.ServerPorts = &[2]int{port, port}
	}
	response := status(base.StatusOK)
	response.Header["Transport"], response.Header["Session"] = transport.Marshal(), base.HeaderValue{fmt.Sprint("1;timeout=", c.Timeout)}
	return response
}

func (c *client) play() {
	stream := c.Streams[c.path]
	sender, began := NewSender(stream.Script), time.Now()
	var frames []byte
	for at := time.Duration(0); !sender.Done(); at += sender.Interval() {
		select {
		case <-c.ended:
			return
		case <-time.After(time.Until(began.Add(at))):
		}
		sender.Frame(func(packet []byte) {
			if c.udp == nil {
				frames = append(binary.BigEndian.AppendUint16(append(frames, '$', 0), uint16(len(packet))), packet...)
			} else if !stream.BlockUDP {
				_, _ = c.udp.Write(packet) // A receiver that has gone also closes its connection.
			}
		})
		c.update(func() { c.counts[c.path] = sender.Count })
		if len(frames) > 0 && (at < stream.StallAt || at >= stream.StallAt+stream.StallFor) {
			c.writing.Lock()
			_, _ = c.socket.Write(frames) // The reading end sees the error too.
			c.writing.Unlock()
			frames = frames[:0]
		}
	}
}
