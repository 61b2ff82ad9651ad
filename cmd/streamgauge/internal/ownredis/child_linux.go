package ownredis

import "syscall"

// childAttributes keep Ctrl-C from reaching Redis before the gateway is done with it, and stop
// Redis if the gateway is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
