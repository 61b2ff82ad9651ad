// Package rig runs the real streamgauge binary between real servers, for end-to-end tests, the
// fault run and the benchmark.
package rig

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/streamgauge/streamgauge/testenv"
)

// Root returns the path of a file in the checkout that holds the working folder.
func Root(t testenv.TB, path string) string {
	t.Helper()
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	testenv.Must(t, err)
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), path)
}

// Mutation replaces a piece of a source file for one build, to show that a check can fail.
type Mutation struct{ File, Old, New string }

// Build compiles the binary and returns its path.
func Build(t testenv.TB, mutations ...Mutation) string {
	t.Helper()
	dir := t.TempDir()
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, m := range mutations {
		original := Root(t, m.File)
		// A second mutation of a file builds on the first.
		source, err := os.ReadFile(cmp.Or(overlay.Replace[original], original))
		testenv.Must(t, err)
		if n := strings.Count(string(source), m.Old); n != 1 {
			t.Fatalf("%s holds %q %d times; the mutation needs it once", m.File, m.Old, n)
		}
		overlay.Replace[original] = filepath.Join(t.TempDir(), filepath.Base(m.File))
		testenv.Must(t, os.WriteFile(overlay.Replace[original], []byte(strings.Replace(string(source), m.Old, m.New, 1)), 0o600))
	}
	text, err := json.Marshal(overlay)
	testenv.Must(t, err)
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "streamgauge")
	testenv.Must(t, os.WriteFile(overlayFile, text, 0o600))

	build := exec.Command("go", "build", "-ldflags=-w", "-overlay", overlayFile, "-o", binary, Root(t, "cmd/streamgauge"))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return binary
}
