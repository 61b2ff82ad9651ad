package ownnats

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// serverLog passes on the server's errors. Its warnings are of settings that were chosen here.
type serverLog struct {
	log         zerolog.Logger
	last, fatal atomic.Pointer[string]
}

// newServerLog keeps a port scan, or a site with an old password, from flooding the log.
func newServerLog(log zerolog.Logger) *serverLog {
	return &serverLog{log: log.Sample(zerolog.LevelSampler{WarnSampler: &zerolog.BurstSampler{Burst: 10, Period: time.Minute}})}
}

func (l *serverLog) lastError(otherwise string) string {
	if last := l.last.Load(); last != nil && otherwise == "" {
		return *last
	}
	return otherwise
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	l.log.Debug().Str("from", "nats").Msgf(format, args...)
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.last.Store(new(fmt.Sprintf(format, args...)))
	l.log.Warn().Str("from", "nats").Msgf(format, args...)
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, args...)))
}
