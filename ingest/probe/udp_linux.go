package probe

import (
	"encoding/binary"
	"errors"
	"net"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Linux hands over many packets at once: each one's header, whole length and time of arrival, and how many it has dropped.
const (
	batchesReads = true
	readBytes    = rtpHeader
	readFlags    = unix.MSG_TRUNC
	controlBytes = 64
)

func prepareSocket(conn *net.UDPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var badOption error
	err = raw.Control(func(fd uintptr) {
		badOption = errors.Join(unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1), unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RXQ_OVFL, 1))
	})
	return errors.Join(err, badOption, conn.SetReadBuffer(readBuffer))
}

func parseControl(control []byte, now time.Time) (arrived time.Time, overflowed uint32) {
	for arrived = now; len(control) >= unix.SizeofCmsghdr; {
		header, data, rest, err := unix.ParseOneSocketControlMessage(control)
		switch control = rest; {
		case err != nil:
			return arrived, overflowed
		case header.Type == unix.SCM_TIMESTAMPNS && len(data) >= int(unsafe.Sizeof(unix.Timespec{})):
			arrived = time.Unix((*unix.Timespec)(unsafe.Pointer(&data[0])).Unix())
		case header.Type == unix.SO_RXQ_OVFL && len(data) >= 4:
			overflowed = binary.NativeEndian.Uint32(data)
		}
	}
	return arrived, overflowed
}
