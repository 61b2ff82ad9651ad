// Package browser runs Chromium for the pages' tests and benchmark.
package browser

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-rod/rod"

	"github.com/streamgauge/streamgauge/testenv"
)

// Start starts a Chromium, or the program that CHROMIUM names, which can reach nothing but loopback.
func Start(t testenv.TB) *rod.Browser {
	profile := t.TempDir()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium will not start as root with it.
	}
	var portAndPath []string
	chromium := testenv.NewProcess(t, func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		portAndPath = strings.Fields(string(text))
		return len(portAndPath) == 2
	}, testenv.Program(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium")), args...)
	chromium.Start()

	browser := rod.New().ControlURL("ws://127.0.0.1:" + portAndPath[0] + portAndPath[1]).Timeout(5 * testenv.Patience).
		WithPanic(func(err any) { t.Fatalf("%v", err) }).MustConnect()
	t.Cleanup(func() {
		_ = browser.Close() // It may hang up before it answers.
		chromium.ExitCode()
	})
	return browser
}
