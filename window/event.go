package window

// EventType tells events apart.
type EventType string

// The types of event.
const (
	EventSilent    EventType = "silent"
	EventResumed   EventType = "resumed"
	EventHeartbeat EventType = "heartbeat"
)

// Event tells the centre that a stream went silent or came back, or that the site is alive.
// Times are epoch ms.
type Event struct {
	// ID stays the first field: the reporter reads it from there.
	ID   string    `json:"id"`
	Type EventType `json:"type"`
	Site string    `json:"site"`
	// Time is when the stream was found silent, when it was heard again, or when the heartbeat was sent.
	Time int64 `json:"time"`

	// The stream, and when it was last heard before the silence. A heartbeat has none of them.
	DeviceNum  string `json:"deviceNum,omitempty"`
	ChannelNum string `json:"channelNum,omitempty"`
	LastSeen   int64  `json:"lastSeen,omitempty"`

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
}
