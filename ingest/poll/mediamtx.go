package poll

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// NewMediaMTX returns a poller whose streams are the server's paths, on channel 1.
func NewMediaMTX(cfg Config) *Poller {
	return newPoller("MediaMTX", cfg, &mediaMTX{client: newClient(cfg.API), counters: map[string]*counter{}, off: map[string]bool{}})
}

type mediaMTX struct {
	*client
	// counters are by path.
	counters map[string]*counter
	// sources has the kind of each live path's source, as of listed. Lists that were off then are not asked for meanwhile.
	sources map[string]string
	off     map[string]bool
	listed  time.Time
}

// sessionLists are those of the protocols whose publishers have counters.
var sessionLists = []string{"rtspsessions", "rtspssessions", "webrtcsessions", "srtconns"}

// countedSources are the kinds of source that those lists have.
var countedSources = map[string]bool{"rtspSession": true, "rtspsSession": true, "webRTCSession": true, "srtConn": true}

// mtxSession has the counters of every version and protocol. A build's version number cannot be trusted to tell which.
type mtxSession struct {
	ID, State, Path                             string
	InboundRTPPackets, InboundRTPPacketsLost    *int64
	RTPPacketsReceived, RTPPacketsLost          *int64
	PacketsReceivedUnique, PacketsReceivedLoss  *int64
	PacketsReceivedRetrans, PacketsReceivedDrop int64
}

func (s *mtxSession) totals() (totals telemetry.Packets, known bool) {
	lost := cmp.Or(s.InboundRTPPacketsLost, s.RTPPacketsLost, s.PacketsReceivedLoss)
	received := cmp.Or(s.InboundRTPPackets, s.RTPPacketsReceived, s.PacketsReceivedUnique)
	if lost == nil || received == nil {
		return totals, false
	}
	return telemetry.Packets{Lost: *lost, Received: *received}, true
}

type mtxPath struct {
	Name          string
	Ready, Online bool
	Source        struct{ Type string }
}

func onPath(path string) telemetry.Stream { return telemetry.Stream{DeviceNum: path, ChannelNum: "1"} }

func (m *mediaMTX) read(ctx context.Context, r *round) error {
	// A path may have two publishers while one replaces the other. The later is listed last.
	publishers, now := map[string]*mtxSession{}, time.Now()
	relist := now.Sub(m.listed) >= listEvery
	for _, name := range sessionLists {
		if m.off[name] && !relist {
			continue
		}
		err := listAll(ctx, m.client, name, func(s *mtxSession) {
			if s.State == "publish" {
				publishers[s.Path] = s
			}
		})
		if m.off[name] = errors.Is(err, errNotFound); err != nil && !m.off[name] {
			return err
		}
	}
	if relist {
		if err := m.listPaths(ctx); err != nil {
			return err
		}
		m.listed = now
	}

	maps.DeleteFunc(m.counters, func(path string, c *counter) bool { return publishers[path] == nil || publishers[path].ID != c.session })
	for path, s := range publishers {
		totals, known := s.totals()
		if !known {
			r.cannotMeasure(onPath(path), "this version of MediaMTX has no count of its lost packets")
		} else if r.takes(onPath(path)) {
			if r.measurable++; m.counters[path] == nil {
				m.counters[path] = &counter{session: s.ID}
			}
			r.samples = m.counters[path].add(r.samples, onPath(path), totals, s.PacketsReceivedRetrans-s.PacketsReceivedDrop, now)
		}
	}
	for path, kind := range m.sources {
		if publishers[path] == nil && !countedSources[kind] {
			r.cannotMeasure(onPath(path), "MediaMTX counts no lost packets for its source ("+kind+")")
		}
	}
	return nil
}

func (m *mediaMTX) listPaths(ctx context.Context) error {
	sources := map[string]string{}
	err := listAll(ctx, m.client, "paths", func(p *mtxPath) {
		if (p.Ready || p.Online) && p.Source.Type != "" {
			sources[p.Name] = p.Source.Type
		}
	})
	// Only with every list missing is this no MediaMTX. A proxy may let through just those of sessions.
	if errors.Is(err, errNotFound) && slices.ContainsFunc(sessionLists, func(name string) bool { return !m.off[name] }) {
		return nil
	}
	m.sources = sources
	return err
}

// listAll asks for large pages, because the server makes its whole list for each.
func listAll[T any](ctx context.Context, c *client, name string, visit func(*T)) error {
	for page, pages := 0, 1; page < pages; page++ {
		query := url.Values{"itemsPerPage": {"5000"}, "page": {strconv.Itoa(page)}}
		err := c.get(ctx, "v3/"+name+"/list", query, func(d *json.Decoder) (err error) {
			pages, err = eachItem(d, "items", "pageCount", visit)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
