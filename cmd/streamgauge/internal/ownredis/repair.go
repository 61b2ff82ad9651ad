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
	"strings"

	"github.com/google/renameio/v2"
)

// damageReport is how redis-check-aof gives the length of a file's sound part.
var damageReport = regexp.MustCompile(`, ok_up_to=(\d+)`)

// longestTornTail is more than one write to the log ever is.
const longestTornTail = 64 << 20

// repair cuts a torn write off the end of the append-only file. Redis does that itself when the
// file merely ends early, but a power cut can also leave zeros or junk there. Nobody was told that
// such a write had succeeded. Damage further in has acknowledged samples after it, and is refused.
func (s *Server) repair(ctx context.Context) error {
	files, err := s.logFiles("i")
	if err != nil {
		return err
	}
	path, checker := files[len(files)-1], strings.TrimSuffix(filepath.Base(s.Programs[0]), "server")+"check-aof"
	refusal := fmt.Errorf("its append-only file is damaged before its end: back up %s, then run `%s --fix` on %s, "+
		"which drops everything after the damage", filepath.Dir(path), checker, strings.Join(files, " and "))

	// Only the last file can be torn, and Valkey 9's checker would call its own base file damaged.
	// The server is the checker when it is called by that name. It exits with 1 on any damage.
	check := exec.CommandContext(ctx, s.Programs[0], path)
	check.Args[0] = checker
	report, _ := check.CombinedOutput()
	found := damageReport.FindSubmatch(report)
	if found == nil {
		return refusal
	}
	sound, err := strconv.ParseInt(string(found[1]), 10, 64)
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
	// Each group commit is a transaction, so a second one's end shows that the first was acknowledged.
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
