//go:build !linux

package ingest

import "net"

// sendTCPAck has no counterpart here. The writer then lingers less, and makes smaller commits.
func sendTCPAck(net.Conn) {}
