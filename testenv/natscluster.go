package testenv

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
)

// StartNATSCluster starts servers with JetStream, and waits until they have a leader.
func StartNATSCluster(t TB, size int) (servers []*NATS) {
	t.Helper()
	routes := make([]*url.URL, size)
	for i := range routes {
		routes[i] = &url.URL{Scheme: "nats", Host: FreeAddr(t)}
	}
	for i, route := range routes {
		servers = append(servers, StartNATS(t, NATSOptions{JetStream: true, Configure: func(o *server.Options) {
			o.ServerName, o.Routes, o.Cluster.Name = fmt.Sprint("n", i), routes, "test"
			o.Cluster.Host, o.Cluster.Port = hostPort(route.Host)
		}}))
	}
	Eventually(t, "the cluster has a leader", func() bool {
		return slices.ContainsFunc(servers, func(n *NATS) bool {
			return n.server.JetStreamIsLeader() && len(n.server.JetStreamClusterPeers()) == size
		})
	})
	return servers
}
