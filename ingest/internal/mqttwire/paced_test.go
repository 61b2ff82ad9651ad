package mqttwire

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/testenv"
)

type streaming struct{}

func (streaming) Streaming() bool { return true }
func (streaming) Hurried() bool   { return false }

func TestBusyConnectionStillHearsASingleByte(t *testing.T) {
	t.Parallel()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	device, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer device.Close()
	tcp, err := listener.AcceptTCP()
	require.NoError(t, err)
	defer tcp.Close()
	require.NoError(t, tcp.SetReadDeadline(time.Now().Add(testenv.Patience)))

	p := PacedConn{TCPConn: tcp, Pace: streaming{}}
	hear := func(after time.Duration) {
		time.AfterFunc(after, func() { _, _ = device.Write([]byte{1}) })
		n, err := p.Read(make([]byte, 8))
		require.NoError(t, err)
		require.Equal(t, 1, n)
	}
	testenv.Eventually(t, "a busy connection's low-water mark is raised", func() bool { hear(0); return p.lowWaterRaised })
	hear(10 * ingest.ReadTick)
}
