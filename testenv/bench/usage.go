package main

import (
	"github.com/prometheus/procfs"

	"github.com/streamgauge/streamgauge/testenv"
)

// usage is what a process has cost.
type usage struct {
	// cpu is user and system time in µs. It includes children, which is that of finished ones, such as Redis's rewrites of its log.
	cpu, children float64
	// peak is the most resident memory so far, in MiB.
	peak float64
}

// meter measures a process from the moment that it was made.
type meter struct {
	t      testenv.TB
	pid    int
	before usage
}

// newMeter takes a pid of 0 as a process that costs nothing.
func newMeter(t testenv.TB, pid int) meter {
	m := meter{t: t, pid: pid}
	m.before = m.per(1)
	return m
}

// per returns the usage so far, with the CPU divided among some items.
func (m meter) per(items int64) usage {
	if m.pid == 0 {
		return usage{}
	}
	proc, err := procfs.NewProc(m.pid)
	testenv.Must(m.t, err)
	stat, err := proc.Stat()
	testenv.Must(m.t, err)
	status, err := proc.NewStatus()
	testenv.Must(m.t, err)
	const tick = 10_000 // µs
	children := float64(stat.CUTime+stat.CSTime) * tick
	return usage{
		cpu:      (float64(stat.UTime+stat.STime)*tick + children - m.before.cpu) / float64(items),
		children: (children - m.before.children) / float64(items),
		peak:     float64(status.VmHWM) / (1 << 20),
	}
}
