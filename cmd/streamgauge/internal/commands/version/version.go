// Package version is `streamgauge version`.
package version

import (
	"runtime"
	"runtime/debug"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/window"
)

// release is set by the linker in a release build.
var release string

// String is the version of this build.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

// Cmd has no flags.
type Cmd struct{}

func (Cmd) Run(con console.Console) error {
	return con.Linef("streamgauge %s (%s %s/%s, Redis format %s)",
		String(), runtime.Version(), runtime.GOOS, runtime.GOARCH, window.FormatVersion)
}
