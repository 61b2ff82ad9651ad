package testenv

import (
	"net/url"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamgauge/streamgauge/testenv/faulty"
)

// HubDomain is the JetStream domain of a server that takes leaf nodes.
const HubDomain = "hub"

// Leaf is a leaf node with no JetStream of its own.
type Leaf struct {
	*NATS
	// Link carries its connection to the hub.
	Link *faulty.Link
}

// StartLeaf starts a leaf node of a server that has NATSOptions.Hub, and waits until they are connected.
func StartLeaf(t TB, hub *NATS, options NATSOptions) Leaf {
	t.Helper()
	link := StartLink(t, hub.leafAddr)
	options.hubAddr = link.Addr
	leaf := Leaf{StartNATS(t, options), link}
	Eventually(t, "the leaf node has connected", func() bool { return leaf.server.NumLeafNodes() > 0 && hub.server.NumLeafNodes() > 0 })
	return leaf
}

func (n *NATS) configureLeaves(o *server.Options) {
	if n.Options.Hub {
		o.JetStreamDomain = HubDomain
		o.LeafNode.Host, o.LeafNode.Port = hostPort(n.leafAddr)
		// A leaf node that learned the real address would go round its link.
		o.LeafNode.NoAdvertise = true
	}
	if n.Options.hubAddr != "" {
		o.LeafNode.ReconnectInterval = 100 * time.Millisecond
		o.LeafNode.Remotes = []*server.RemoteLeafOpts{{URLs: []*url.URL{{Scheme: "nats-leaf", Host: n.Options.hubAddr}}}}
	}
}
