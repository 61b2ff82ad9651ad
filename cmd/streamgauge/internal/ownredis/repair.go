package ownredis

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/google/renameio/v2"
)

// damageReport is how redis-check-aof names a damaged file and the length of its sound part.
var damageReport = regexp.MustCompile(`filename=(\S+\.incr\.aof), size=\d+, ok_up_to=(\d+)`)

// longestTornTail is more than one write to the log ever is.
const longestTornTail = 64 << 20

// repair cuts a torn write off the end of the append-only file. Redis does that itself when the
// file merely ends early, but a power cut can also leave zeros or junk there. Nobody was told that
// such a write had succeeded. Damage further in has acknowledged samples after it, and is refused.
func (s Server) repair(ctx context.Context) error {
	dir := filepath.Join(folder(s.DataDir), "appendonlydir")
	manifest := filepath.Join(dir, "appendonly.aof.manifest")
	refusal := fmt.Errorf("its append-only file is damaged before its end: back up %s, then run `redis-check-aof --fix %s`, "+
		"which drops everything after the damage", dir, manifest)

	// The server is the checker when it is called by that name. It exits with 1 on any damage.
	check := exec.CommandContext(ctx, s.Program, manifest)
	check.Args[0] = "redis-check-aof"
	report, _ := check.CombinedOutput()
	reports := damageReport.FindAllSubmatch(report, -1)
	if reports == nil {
		return refusal
	}
	last := reports[len(reports)-1]
	path := filepath.Join(dir, filepath.Base(string(last[1])))
	sound, err := strconv.ParseInt(string(last[2]), 10, 64)
	if err != nil {
		return refusal
	}

	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	tail, err := io.ReadAll(io.NewSectionReader(file, sound, longestTornTail))
	if err != nil {
		return err
	}
	if len(tail) == 0 || len(tail) == longestTornTail || bytes.Count(bytes.ToUpper(tail), []byte("\r\nEXEC\r\n")) > 1 {
		return refusal
	}
	kept := filepath.Join(folder(s.DataDir), "torn-tail")
	if err := renameio.WriteFile(kept, tail, 0o600); err != nil {
		return err
	}
	s.Log.Warn().Int("bytes", len(tail)).Str("copy", kept).Msg("cutting a half-written tail off Redis's append-only file")
	return file.Truncate(sound)
}
