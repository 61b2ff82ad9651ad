// Command streamgauge is an edge telemetry gateway: MQTT samples in, one exact result a window out on NATS.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // Small systems and containers have no zone files.

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/centre"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/check"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/demo"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/device"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/probe"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/queue"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/report"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/retire"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/run"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/simulate"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/status"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/tail"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/version"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// Each command is a package with a Cmd. Its fields are the flags, and its Run is given the context and the console.
type commands struct {
	settings.File

	Run      run.Cmd      `cmd:"" help:"Run the gateway."`
	Centre   centre.Cmd   `cmd:"" help:"Run the centre, which keeps results, finds incidents and notifies; or manage it."`
	Probe    probe.Cmd    `cmd:"" help:"Show a camera's loss each second, or measure many and publish it."`
	Demo     demo.Cmd     `cmd:"" help:"Watch a simulated fleet, a gateway and a centre get through an uplink outage."`
	Simulate simulate.Cmd `cmd:"" help:"Publish as a fleet of devices to any broker."`
	Tail     tail.Cmd     `cmd:"" help:"Print each result once, as it reaches the centre."`
	Report   report.Cmd   `cmd:"" help:"Rank the worst streams over a period."`
	Status   status.Cmd   `cmd:"" help:"Say whether all is well with a running gateway, and what to do if not."`
	Queue    queue.Cmd    `cmd:"" help:"Look at the retry queue, and work on it."`
	Check    check.Cmd    `cmd:"" help:"Test the settings and each link, or how a payload is read."`
	Device   device.Cmd   `cmd:"" help:"Edit the devices that may connect to the built-in broker."`
	Retire   retire.Cmd   `cmd:"" help:"Take a stream that is gone for good off the site."`
	Version  version.Cmd  `cmd:"" help:"Print the version."`
}

const exitFailed, exitUsage = 1, 2

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// go-redis would print to standard error by itself. Commands that log replace this.
	logging.Disable()

	con := console.Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	parser := kong.Must(new(commands), append(settings.Options(),
		kong.Name("streamgauge"),
		kong.Description("An edge telemetry gateway: MQTT samples in, one exact result a window out on NATS."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindFor(ctx), kong.Bind(con),
	)...)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		exit(con, exitUsage, err)
	}
	if err := command.Run(); err != nil {
		exit(con, exitFailed, err)
	}
}

func exit(con console.Console, code int, err error) {
	if !errors.Is(err, run.ErrLogged) {
		for line := range strings.SplitSeq("streamgauge: "+err.Error(), "\n") {
			con.Notef("%s", line)
		}
	}
	os.Exit(code)
}
