//go:build !linux

package ownredis

import "syscall"

// childAttributes keep Ctrl-C from reaching Redis before the gateway is done with it. If the gateway
// is killed, Redis runs on until the next start stops it.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
