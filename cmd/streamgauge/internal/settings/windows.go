package settings

import "time"

// Windows says how samples become results.
type Windows struct {
	Site              string        `default:"${host}" help:"Goes on every result. Gateways that share a namespace need the same."`
	Window            time.Duration `default:"${window}" help:"The length of a window: 1s or more."`
	Grace             time.Duration `default:"${grace}" help:"How much longer than that a window waits for its samples."`
	SampleInterval    time.Duration `default:"${sampleInterval}" help:"How often a stream sends. It gives expectedCount."`
	SilentAfter       time.Duration `default:"${silentAfter}" help:"Report a stream as silent after this long without a measured sample."`
	DegradedThreshold float64       `default:"${degraded}" help:"A sample at or above this lostRate is degraded."`
	SevereThreshold   float64       `default:"${severe}" help:"A sample at or above this lostRate is severe."`
	RepeatMemory      int           `default:"${repeatMemory}" help:"How many reported samples of each stream are remembered, to know their repeats."`
	MaxStreams        int           `default:"${maxStreams}" help:"The most streams heard within an hour."`
	MaxWindowSamples  int           `default:"${maxWindowSamples}" help:"The most samples in one stream's window, repeats included."`
}
