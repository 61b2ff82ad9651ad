package telemetry

// Bounds is a window's place in time, in ms.
type Bounds struct{ Start, Length int64 }

// Holds reports whether a time is in the window.
func (b Bounds) Holds(ms int64) bool { return ms >= b.Start && ms < b.Start+b.Length }

// Result summarises samples of one stream in one window. Times are epoch ms.
type Result struct {
	// ID is the same for the same samples at the same site, and differs otherwise.
	// It stays the first field: a reader of saved results finds the start of one by it.
	ID   string `json:"id"`
	Site string `json:"site"`
	Stream
	UnitID      string `json:"unitId"`
	WindowStart int64  `json:"windowStart"`
	WindowEnd   int64  `json:"windowEnd"`

	// LostRate is the mean, in percent.
	LostRate    float64 `json:"lostRate"`
	SampleCount int     `json:"sampleCount"`
	// ExpectedCount is the window's length over the sample interval. It is never summed over results.
	ExpectedCount int     `json:"expectedCount"`
	LostRateMin   float64 `json:"lostRateMin"`
	LostRateMax   float64 `json:"lostRateMax"`
	// LostRateP95 is the 95th percentile by nearest rank.
	LostRateP95 float64 `json:"lostRateP95"`
	// DegradedCount and SevereCount are the samples at or above each threshold.
	DegradedCount int `json:"degradedCount"`
	SevereCount   int `json:"severeCount"`
	// LongestDegradedRun is the most degraded samples in a row, in time order.
	LongestDegradedRun int `json:"longestDegradedRun"`

	// Late marks a further result for a window that was reported before. It holds only new samples.
	Late bool `json:"late"`
	// RestampedCount is how many of the samples were dated on arrival, or had their time corrected.
	RestampedCount int `json:"restampedCount"`

	// Packets are the sums over the samples that had counts, or nil if none had.
	*Packets
	Extras map[string]ExtraSummary `json:"extras,omitempty"`

	CreateTime int64 `json:"createTime"`
	ModifyTime int64 `json:"modifyTime"`
}

// ExtraSummary describes one extra field over the samples that carried it.
type ExtraSummary struct {
	Mean  float64 `json:"mean"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Count int     `json:"count"`
}
