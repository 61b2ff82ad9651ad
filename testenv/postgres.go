package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a real PostgreSQL server whose data survives a crash and a restart.
type Postgres struct {
	*Process
	Addr string
}

// OnPostgres reports whether the centre's tests are to use PostgreSQL in place of SQLite, as `make test-postgres` asks.
func OnPostgres() bool { return os.Getenv("TEST_DATABASE") == "postgres" }

// StartPostgres starts a server with one empty database.
func StartPostgres(t TB) *Postgres {
	t.Helper()
	initdb, err := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); err != nil && len(debian) == 0 {
		t.Fatalf("initdb is not on PATH: `make test-postgres` installs PostgreSQL, or install it with `apt-get install postgresql`")
	} else if err != nil {
		initdb = debian[len(debian)-1]
	}
	// PostgreSQL refuses to run as root, and nobody else may enter a test's own folder.
	dir, err := os.MkdirTemp("", "streamgauge-postgres")
	Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		Must(t, os.Chown(dir, nobody, nobody))
	}
	setup := NewProcess(t, nil, initdb, "--pgdata", dir, "--username", "centre", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
	setup.user = user
	if setup.Launch(); setup.ExitCode() != 0 {
		t.Fatalf("initdb failed:\n%s", setup.Output())
	}
	p := &Postgres{Addr: FreeAddr(t)}
	p.Process = NewProcess(t, p.answers, filepath.Join(filepath.Dir(initdb), "postgres"), "-D", dir, "-h", "127.0.0.1", "-p", Port(p.Addr), "-k", "")
	p.user = user
	t.Cleanup(p.Crash)
	p.Start()
	return p
}

// URL is the database's address as --database-url takes it.
func (p *Postgres) URL() string {
	return fmt.Sprintf("postgres://centre@%s/postgres?sslmode=disable", p.Addr)
}

func (p *Postgres) answers() bool {
	conn, err := pgx.Connect(context.Background(), p.URL())
	return err == nil && conn.Close(context.Background()) == nil
}

// Crash ends all the server's processes at once, with nothing saved. The next start recovers from its log.
func (p *Postgres) Crash() { p.end(syscall.SIGQUIT) }

// NewSchema returns a URL that leads to an empty schema.
func (p *Postgres) NewSchema(t TB) string {
	t.Helper()
	ctx, name := context.Background(), "s"+strings.ToLower(rand.Text())
	conn, err := pgx.Connect(ctx, p.URL())
	Must(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE SCHEMA "+name)
	Must(t, err)
	return p.URL() + "&search_path=" + name
}
