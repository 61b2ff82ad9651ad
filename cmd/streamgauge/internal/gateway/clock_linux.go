package gateway

import "golang.org/x/sys/unix"

// clockSynchronised asks the kernel whether a time daemon keeps the clock right. Where it may not be asked, it is not known to be.
func clockSynchronised() bool {
	state, err := unix.Adjtimex(new(unix.Timex))
	return err == nil && state != unix.TIME_ERROR
}
