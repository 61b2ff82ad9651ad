package probe

import (
	"bufio"
	"bytes"
	"net"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/conn"
	"github.com/stretchr/testify/require"
)

// recording is a connection that has been recorded.
type recording struct {
	net.Conn
	bytes *bytes.Reader
}

func (r recording) Read(b []byte) (int, error) { return r.bytes.Read(b) }

// Whatever a camera sends, nothing panics, and its loss is a percentage.
func FuzzConnection(f *testing.F) {
	const frame = "$\x00\x00\x0d\x80\x60\x00\x01\x00\x00\x00\x00\x00\x00\x00\x07x"
	f.Add([]byte(frame + frame + "RTSP/1.0 200 OK\r\n\r\njunk" + frame + "$\x00\x00\x0c\x80\x60\x00\x09\x00\x00\x0e\x10\x00\x00\x00\x07$\x01\x00\x00"))
	f.Add([]byte("OPTIONS * RTSP/1.0\r\nCSeq: 1\r\n\r\n" + frame + "RTSP/1.0 200 OK\r\nContent-Length: 1\r\nSession: a;timeout=0\r\nTransport: RTP/AVP/TCP;interleaved=0-1;source=a\r\n\r\nx"))
	f.Add([]byte("RTSP/1.0 401 No\r\nWWW-Authenticate: Digest realm=\"a\", nonce=\"b\", qop=\"auth-int,auth\", algorithm=SHA-256\r\nWWW-Authenticate: Basic\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		s := newSession(Camera{User: "a"}, TCP, nil)
		wire := conn.NewConn(bufio.NewReader(newInterleaved(recording{bytes: bytes.NewReader(sent)}, s)), nil)
		for read, err := wire.Read(); err == nil; read, err = wire.Read() {
			if response, isResponse := read.(*base.Response); isResponse {
				s.observe(response)
				s.meter.expect(90_000)
				s.login.sign(&base.Request{URL: new(base.URL), Header: base.Header{}})
			}
		}
		for _, sample := range s.meter.report(time.Since(s.began), time.Now(), true) {
			require.True(t, sample.LostRate >= 0 && sample.LostRate <= 100, sample)
		}
	})
}
