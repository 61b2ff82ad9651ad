package settings

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// Log says how the gateway logs.
type Log struct {
	LogLevel  string `default:"info" enum:"debug,info,warn,error" help:"One of ${enum}."`
	LogFormat string `default:"auto" enum:"auto,text,json" help:"One of ${enum}. auto is text on a terminal and JSON elsewhere."`
}

// Logger returns a logger, and makes it go-redis's too.
func (l Log) Logger(out io.Writer) zerolog.Logger {
	file, isFile := out.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	if l.LogFormat == "text" || l.LogFormat == "auto" && terminal {
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, NoColor: !terminal}
	}
	level, _ := zerolog.ParseLevel(l.LogLevel) // kong has checked it.
	log := zerolog.New(zerolog.SyncWriter(out)).Level(level).With().Timestamp().Logger()
	redis.SetLogger(redisLog{log})
	return log
}

// redisLog is at debug level because every failure also comes back as an error, which is logged once.
type redisLog struct{ log zerolog.Logger }

func (r redisLog) Printf(_ context.Context, format string, args ...any) {
	r.log.Debug().Str("from", "go-redis").Msgf(format, args...)
}
