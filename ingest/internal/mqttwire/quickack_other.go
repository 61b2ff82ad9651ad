//go:build !linux

package mqttwire

import "net"

// QuickAck has no counterpart here. The writer then lingers less, and makes smaller commits.
func QuickAck(net.Conn) {}
