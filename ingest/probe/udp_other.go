//go:build !linux

package probe

import (
	"net"
	"time"
)

// Other systems hand over one whole packet at a time.
const (
	batchesReads = false
	readBytes    = 2048
	readFlags    = 0
	controlBytes = 0
)

func prepareSocket(conn *net.UDPConn) error { return conn.SetReadBuffer(readBuffer / 4) }

func parseControl(_ []byte, now time.Time) (arrived time.Time, overflowed uint32) { return now, 0 }
