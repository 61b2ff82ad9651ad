package telemetry

import "fmt"

// EventType tells events apart.
type EventType string

// The types of event.
const (
	EventSilent    EventType = "silent"
	EventResumed   EventType = "resumed"
	EventListed    EventType = "listed"
	EventRetired   EventType = "retired"
	EventHeartbeat EventType = "heartbeat"
	EventCheck     EventType = "check"
)

// OfStream reports whether such an event names a stream.
func (t EventType) OfStream() bool {
	return t == EventSilent || t == EventResumed || t == EventListed || t == EventRetired
}

// Event tells the centre that a stream went silent, came back, was listed or retired, or that the site is alive.
// Times are epoch ms.
type Event struct {
	// ID stays the first field, as a result's does.
	ID   string    `json:"id"`
	Type EventType `json:"type"`
	Site string    `json:"site"`
	// Time is when the stream was found silent, heard again, listed or retired, or when the heartbeat was sent.
	Time int64 `json:"time"`

	// The stream, and when it was last heard before the silence, if it ever was. A heartbeat has none of them.
	DeviceNum  string `json:"deviceNum,omitempty"`
	ChannelNum string `json:"channelNum,omitempty"`
	LastSeen   int64  `json:"lastSeen,omitempty"`
	Label

	// Only a heartbeat has these.
	*Heartbeat
}

// Heartbeat is the state of a site.
type Heartbeat struct {
	// Streams counts every known stream, silent ones included.
	Streams       int64 `json:"streams"`
	SilentStreams int64 `json:"silentStreams"`
	// Backlog is how many results wait for delivery.
	Backlog int64 `json:"backlog"`
	// Version is the gateway's, and Problems are those of its status.
	Version  string   `json:"version,omitempty"`
	Problems []string `json:"problems,omitzero"`
}

// NewStreamEvent makes a silent or resumed event. One silence gives every gateway the same id.
func NewStreamEvent(site string, kind EventType, stream Stream, at, lastSeen int64) Event {
	return Event{
		ID:   Digest(fmt.Appendf(nil, "%s:%s:%s:%d", Escape(site), kind, stream.Key(), lastSeen)),
		Type: kind, Site: site, Time: at, DeviceNum: stream.DeviceNum, ChannelNum: stream.ChannelNum, LastSeen: lastSeen,
	}
}

// NewListEvent makes a listed or retired event.
func NewListEvent(site string, kind EventType, stream Stream, label Label, at int64) Event {
	return Event{
		ID:   Digest(fmt.Appendf(nil, "%s:%s:%s:%d:%s:%s", Escape(site), kind, stream.Key(), at, Escape(label.Name), Escape(label.UnitID))),
		Type: kind, Site: site, Time: at, DeviceNum: stream.DeviceNum, ChannelNum: stream.ChannelNum, Label: label,
	}
}

// NewHeartbeat makes a heartbeat event.
func NewHeartbeat(site string, at int64, state Heartbeat) Event {
	id := Digest(fmt.Appendf(nil, "%s:%s:%d", Escape(site), EventHeartbeat, at))
	return Event{ID: id, Type: EventHeartbeat, Site: site, Time: at, Heartbeat: &state}
}

// NewCheck makes the event with which a link is tested. It says nothing of the site.
func NewCheck(site string, at int64) Event {
	return Event{ID: Digest(fmt.Appendf(nil, "%s:%s:%d", Escape(site), EventCheck, at)), Type: EventCheck, Site: site, Time: at}
}
