//go:build !linux

package gateway

// clockSynchronised is taken for granted on a workstation.
func clockSynchronised() bool { return true }
