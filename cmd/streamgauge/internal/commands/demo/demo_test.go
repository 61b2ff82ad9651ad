package demo_test

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/reporter/centre/notify"
	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

var (
	verdictLine = regexp.MustCompile(`(?m)^([1-9]\d*) samples acknowledged, (\d+) counted at the centre: (.*)$`)
	pageLine    = regexp.MustCompile(`Status page: (http://\S+)\n`)
)

// start runs the demo until it has printed the page's address.
func start(t *testing.T, binary string, args ...string) *testenv.Process {
	var demo *testenv.Process
	demo = testenv.NewProcess(t, func() bool { return pageLine.MatchString(demo.Output()) }, binary, append([]string{"demo"}, args...)...)
	demo.Start()
	return demo
}

func requireNoneLost(t *testing.T, demo *testenv.Process) {
	require.Zero(t, demo.ExitCode(), demo.Output())
	lines := strings.Split(strings.TrimSpace(demo.Output()), "\n")
	verdict := verdictLine.FindStringSubmatch(lines[len(lines)-1])
	require.NotNil(t, verdict, demo.Output())
	require.Equal(t, verdict[1], verdict[2])
	require.Equal(t, "none lost, none counted twice", verdict[3])
}

func TestDemo(t *testing.T) {
	t.Parallel()
	binary := rig.Build(t)

	t.Run("gets through the outage and ends by itself", func(t *testing.T) {
		t.Parallel()
		demo := start(t, binary)
		page, err := http.Get(pageLine.FindStringSubmatch(demo.Output())[1])
		require.NoError(t, err)
		require.NoError(t, page.Body.Close())
		require.Equal(t, http.StatusOK, page.StatusCode)

		requireNoneLost(t, demo)
		require.Regexp(t, `Front gate +0\.00% loss.*\nLoading dock +[3-7]\.\d\d% loss`, demo.Output())
		require.Regexp(t, `(?s)the uplink is cut.*wait in the retry queue.*the uplink is back.*centre: +\d+ results`, demo.Output())
	})

	t.Run("shows a night at the centre, and tells of a live fault once", func(t *testing.T) {
		t.Parallel()
		hook := testenv.StartWebhook(t)
		demo := start(t, binary, "--keep-running", "--notify", hook.URL)
		told := func(name string) (n int) {
			for _, body := range hook.Bodies() {
				var m notify.Message
				require.NoError(t, json.Unmarshal([]byte(body), &m))
				if m.Incident != nil && m.Name == name {
					n++
				}
			}
			return n
		}
		testenv.Eventually(t, "the demo runs on", func() bool { return strings.Contains(demo.Output(), "running on") && told("Car park") > 0 })
		command := strings.Fields(regexp.MustCompile(`streamgauge (report .*)`).FindStringSubmatch(demo.Output())[1])
		report, err := exec.Command(binary, command...).Output()
		require.NoError(t, err)
		require.Regexp(t, `(?s)\n1 .*Staff car park\n(\d [^\n]*switch-a[^\n]*\n){4}.*silent since[^\n]*Cellar\n.*\n40m0s +3 +up +east\n`, string(report))
		demo.Signal(syscall.SIGINT)
		requireNoneLost(t, demo)
		require.Equal(t, 1, told("Car park"))
	})

	t.Run("still counts everything when interrupted in the outage", func(t *testing.T) {
		t.Parallel()
		demo := start(t, binary, "--keep-running")
		testenv.Eventually(t, "the uplink is cut", func() bool { return strings.Contains(demo.Output(), "the uplink is cut") })
		demo.Signal(syscall.SIGINT)
		requireNoneLost(t, demo)
	})
}

func TestDemoFailsWhenTheCountsDiffer(t *testing.T) {
	t.Parallel()
	demo := start(t, rig.Build(t, rig.Mutation{
		File: "cmd/streamgauge/internal/commands/demo/story.go", Old: "cameras.Check(stored)", New: "cameras.Check(new(fleet.Centre))",
	}))
	testenv.Eventually(t, "results arrive", func() bool { return strings.Contains(demo.Output(), "centre:") })
	demo.Signal(syscall.SIGINT)
	require.Equal(t, 1, demo.ExitCode(), demo.Output())
	verdict := verdictLine.FindStringSubmatch(demo.Output())
	require.NotNil(t, verdict, demo.Output())
	require.NotEqual(t, verdict[1], verdict[2])
	require.Equal(t, "THEY DIFFER", verdict[3])
}
