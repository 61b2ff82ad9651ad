// Package cli parses the command line and runs the command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/devicecmd"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// Console is a command's standard input, output and error.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
}

type commands struct {
	settings.File

	Run      runCmd        `cmd:"" help:"Run the gateway."`
	Demo     demoCmd       `cmd:"" help:"Watch a simulated fleet, a gateway and a centre get through an uplink outage."`
	Simulate simulateCmd   `cmd:"" help:"Publish as a fleet of devices to any broker."`
	Tail     tailCmd       `cmd:"" help:"Print each result once, as it reaches the centre."`
	Report   reportCmd     `cmd:"" help:"Rank the worst streams over a period."`
	Status   statusCmd     `cmd:"" help:"Say whether all is well with a running gateway, and what to do if not."`
	Queue    queueCmd      `cmd:"" help:"Look at the retry queue, and work on it."`
	Check    checkCmd      `cmd:"" help:"Test the settings and each link, or how a payload is read."`
	Device   devicecmd.Cmd `cmd:"" help:"Edit the devices that may connect to the built-in broker."`
	Version  versionCmd    `cmd:"" help:"Print the version."`
}

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

// Main runs the command in args, and returns the exit code.
func Main(ctx context.Context, args []string, console Console) int {
	var root commands
	parser := kong.Must(&root, append(settings.Options(),
		kong.Name("streamgauge"),
		kong.Description("An edge telemetry gateway: MQTT samples in, one exact result a window out on NATS."),
		kong.Writers(console.Out, console.Err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(console, root.Queue.env(console), &devicecmd.Env{In: console.In, Out: console.Out, Err: console.Err}),
	)...)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintln(console.Err, "streamgauge:", err)
		return exitUsage
	}
	// go-redis would print to standard error by itself. Commands that log replace this.
	logging.Disable()
	if err := command.Run(); errors.Is(err, errLogged) {
		return exitFailed
	} else if err != nil {
		fmt.Fprintln(console.Err, "streamgauge:", err)
		return exitFailed
	}
	return 0
}
