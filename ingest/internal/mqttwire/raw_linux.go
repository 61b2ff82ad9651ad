package mqttwire

import (
	"syscall"
	"unsafe"
)

// A call on a non-blocking socket returns at once, so the runtime need not be told of it. Telling it
// wakes its monitor thread, which costs as much as the call when each connection brings one message.

func rawRead(fd uintptr, p []byte) (int, error)  { return raw(syscall.SYS_READ, fd, p) }
func rawWrite(fd uintptr, p []byte) (int, error) { return raw(syscall.SYS_WRITE, fd, p) }

func raw(call, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
