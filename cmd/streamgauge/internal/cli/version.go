package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/streamgauge/streamgauge/window"
)

// release is set by the linker in a release build.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

type versionCmd struct{}

func (versionCmd) Run(console Console) error {
	_, err := fmt.Fprintf(console.Out, "streamgauge %s (%s %s/%s, Redis format %s)\n",
		version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, window.FormatVersion)
	return err
}
