package main_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/streamgauge/streamgauge/"

func goList(t *testing.T, args ...string) []string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	require.NoError(t, err)
	require.NotEmpty(t, out)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestPackagesKeepToTheirJobs(t *testing.T) {
	t.Parallel()
	for pkg, forbidden := range map[string]string{
		"ingest":           `paho|mochi|mqttwire`,
		"window/telemetry": `redis`,
		"delay":            `^` + module + `(window|ingest|reporter)`,
		"cmd/streamgauge":  `^testing$|/testenv$`,
	} {
		for _, dependency := range goList(t, "-deps", module+pkg) {
			require.NotRegexp(t, forbidden, dependency, "%s depends on it", pkg)
		}
	}
}

func TestOnlyCommandsNameFlags(t *testing.T) {
	t.Parallel()
	flag := regexp.MustCompile(`--[a-z]`)
	for _, path := range goList(t, "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`,
		module+"ingest/...", module+"window/...", module+"reporter/...", module+"delay/...") {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok {
				require.NotRegexp(t, flag, literal.Value, path)
			}
		}
	}
}
