package telemetry

// Timestamps says what is made of the devices' clocks.
type Timestamps string

const (
	// AutoTimestamps believes a clock until live samples show that it is wrong.
	AutoTimestamps Timestamps = "auto"
	// DeviceTimestamps believes every clock that is set, and keeps only the first reading under a timestamp.
	DeviceTimestamps Timestamps = "device"
	// ArrivalTimestamps dates every sample on arrival.
	ArrivalTimestamps Timestamps = "arrival"
)

// ClockFault is what is wrong with a device's clock. It is empty if nothing is known to be.
type ClockFault string

const (
	// ClockOffset runs at the right pace, and its times are corrected.
	ClockOffset ClockFault = "offset"
	// The samples of the rest are dated on arrival. An unset clock shows a time before 2001.
	ClockStuck  ClockFault = "stuck"
	ClockCoarse ClockFault = "coarse"
	ClockUptime ClockFault = "uptime"
	ClockUnset  ClockFault = "unset"
)
