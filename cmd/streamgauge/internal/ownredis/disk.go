package ownredis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/window"
)

// Redis exits when it cannot write its log, and can shorten the log only by writing a new one beside it.
// So the disk must always keep room for a rewrite, and for the writes of closing and draining.

// LeastMemory is the lowest cap under which Redis is of use, in bytes.
const LeastMemory = 2 << 20

const diskInterval = 500 * time.Millisecond

// Disk is the room for the log, in bytes.
type Disk struct {
	Free int64
	// CapsMemory is set while the disk has lowered Redis's cap.
	CapsMemory bool

	// log includes its base. data is Redis's memory, which is more than a rewrite writes.
	log, base, data int64
	// reserve is the size of a file that is deleted when something else has filled the disk.
	reserve   int64
	rewriting bool
}

// total is what Redis could have of the disk.
func (d Disk) total() int64 { return d.Free + d.log + d.reserve }

// margin is left for closing and draining.
func (d Disk) margin() int64 { return min(64<<20, d.total()/10) }

// memoryCap leaves room for the data twice, and for the log to grow in between.
func (d Disk) memoryCap() int64 {
	return max((d.total()-2*d.margin())/5*2&^(1<<20-1), LeastMemory)
}

// takesSamples is false until a reserve that was used is back.
func (d Disk) takesSamples() bool { return d.reserve > 0 && d.Free >= d.data+d.margin() }

func (d Disk) wantedReserve() int64 { return min((d.data>>23+1)<<20, d.margin()) }

// rewriteDue is true early enough for intake to go on during the rewrite, if that would gain anything.
func (d Disk) rewriteDue() bool {
	return !d.rewriting && d.Free < 2*(d.data+d.margin()) && d.log-min(d.base, d.data) > d.margin()/2
}

// Disk returns the latest figures, with the free room as it is now. It is nil until Redis has answered.
func (s *Server) Disk() *Disk {
	latest := s.disk.Load()
	if latest == nil {
		return nil
	}
	d := *latest
	if free, err := s.free(); err == nil {
		d.Free = free
	}
	return &d
}

// Backpressure says why no sample may be stored now, or is nil.
func (s *Server) Backpressure() error {
	if d := s.Disk(); d != nil && !d.takesSamples() {
		return fmt.Errorf("%w: %s is free in %s, and it needs %s to rewrite its log", window.ErrDiskFull,
			humanize.IBytes(uint64(d.Free)), folder(s.DataDir), humanize.IBytes(uint64(d.data+d.margin()+max(d.wantedReserve()-d.reserve, 0))))
	}
	return nil
}

func (s *Server) free() (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(folder(s.DataDir), &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // They have other types on other systems.
}

// watchDisk works until ctx ends.
func (s *Server) watchDisk(ctx context.Context) {
	options := ClientOptions(s.DataDir)
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	rdb := redis.NewClient(options)
	defer rdb.Close()
	for {
		// While Redis is away, the gateway says so already.
		if err := s.tendDisk(ctx, rdb); err != nil && ctx.Err() == nil {
			s.Log.Debug().Err(err).Msg("cannot look after Redis's disk")
		}
		if s.started.Wait(ctx, time.After(diskInterval)); ctx.Err() != nil {
			return
		}
	}
}

func (s *Server) tendDisk(ctx context.Context, rdb *redis.Client) error {
	d, memoryCap, err := s.measure(ctx, rdb)
	if err != nil {
		return err
	}
	stuck := d.rewriteDue() && d.Free <= d.data && d.Free+d.reserve > d.data
	if wanted := d.wantedReserve(); d.reserve > 0 && (stuck || d.Free < wanted/4) {
		s.releaseReserve()
		d.Free, d.reserve = d.Free+d.reserve, 0
	} else if more := wanted - d.reserve; more > 0 && d.Free >= d.data+d.margin()+more {
		if err = s.growReserve(more); err == nil {
			d.Free, d.reserve = d.Free-more, wanted
		}
	}
	wantedCap := min(int64(s.MaxMemory), d.memoryCap())
	d.CapsMemory = wantedCap < int64(s.MaxMemory)
	s.disk.Store(&d)

	// A rewrite that does not fit would take the last of the room.
	fits, growth := d.Free > d.data, "0"
	if fits {
		growth = rewriteGrowth
	}
	err = errors.Join(err, rdb.ConfigSet(ctx, "auto-aof-rewrite-percentage", growth).Err())
	// A cap that was set on the running server stands, unless the disk has a say.
	if memoryCap != wantedCap && (d.CapsMemory || s.lowered) {
		if err := rdb.ConfigSet(ctx, "maxmemory", strconv.FormatInt(wantedCap, 10)).Err(); err != nil {
			return err
		}
		s.lowered = d.CapsMemory
	}
	if fits && d.rewriteDue() {
		err = errors.Join(err, rdb.BgRewriteAOF(ctx).Err())
	}
	return err
}

func (s *Server) measure(ctx context.Context, rdb *redis.Client) (d Disk, memoryCap int64, err error) {
	info := rdb.InfoMap(ctx, "memory", "persistence")
	if info.Err() != nil {
		return d, 0, info.Err()
	} else if info.Item("Persistence", "loading") == "1" {
		return d, 0, errors.New("it is still loading its data")
	}
	number := func(section, name string) int64 {
		n, _ := strconv.ParseInt(info.Item(section, name), 10, 64)
		return n
	}
	d = Disk{
		log: number("Persistence", "aof_current_size"), base: number("Persistence", "aof_base_size"),
		data: number("Memory", "used_memory"), rewriting: number("Persistence", "aof_rewrite_in_progress") == 1,
	}
	// The new log is Redis's too.
	for _, path := range s.unfinishedRewrites() {
		d.log += fileSize(path)
	}
	d.reserve = fileSize(s.reservePath())
	d.Free, err = s.free()
	return d, number("Memory", "maxmemory"), err
}
