package poll

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// NewZLMediaKit returns a poller whose streams are the server's, each on the channel of its app. Password is the API's secret.
func NewZLMediaKit(cfg Config) *Poller {
	return newPoller("ZLMediaKit", cfg, &zlMediaKit{client: newClient(cfg.API)})
}

type zlMediaKit struct {
	*client
	// media are as of listed.
	media  map[telemetry.Stream]*zlMedia
	listed time.Time
}

// zlMedia is a stream in one protocol. Its originUrl, which may hold a password, is never read.
type zlMedia struct {
	Schema, Vhost, App, Stream string
	OriginTypeStr              string
	// Only the answer about one stream has a loss for each of these.
	Tracks []zlTrack
	Code   int

	// asked is when it last was, and lacksLoss is set if it then had video but no figure.
	asked     time.Time
	lacksLoss bool
}

type zlTrack struct {
	CodecType int `json:"codec_type"`
	Loss      *float64
}

// The codes that matter.
const zlAuthFailed, zlInvalidArgs, zlNotFound = -100, -300, -500

func zlError(code int) error {
	switch code {
	case 0:
		return nil
	case zlAuthFailed, zlInvalidArgs:
		return fmt.Errorf("%w: its secret is wrong or missing, or this address is not in its allow_ip_range", errLogin)
	}
	return fmt.Errorf("the server answers with code %d", code)
}

func (m *zlMedia) video() *zlTrack {
	if i := slices.IndexFunc(m.Tracks, func(t zlTrack) bool { return t.CodecType == 0 }); i >= 0 {
		return &m.Tracks[i]
	}
	return nil
}

func (z *zlMediaKit) read(ctx context.Context, r *round) error {
	if z.media == nil {
		if err := z.list(ctx); err != nil {
			return err
		}
	}
	// Listing reads the loss of some streams too, and so resets it. Just after asking, little has gathered.
	err := z.askAll(ctx, r)
	if err == nil && time.Since(z.listed) >= listEvery {
		err = z.list(ctx)
	}
	return err
}

func (z *zlMediaKit) askAll(ctx context.Context, r *round) error {
	var asking errgroup.Group
	var adding sync.Mutex
	asking.SetLimit(inParallel)
	for stream, m := range z.media {
		switch {
		// For a pulled stream, loss is a fraction since it connected, which says nothing of this second.
		case m.OriginTypeStr != "rtp_push" && m.OriginTypeStr != "rtc_push":
			r.cannotMeasure(stream, "ZLMediaKit has no current loss for its source ("+m.OriginTypeStr+")")
			continue
		case m.video() == nil:
			r.cannotMeasure(stream, "ZLMediaKit has found no video in it")
		case m.lacksLoss:
			r.cannotMeasure(stream, "ZLMediaKit gives no loss for it, as when no packet comes")
		case r.takes(stream):
			r.measurable++
		}
		if !r.takes(stream) {
			continue
		}
		asking.Go(func() error {
			percent, measured, err := z.loss(ctx, m)
			if measured {
				adding.Lock()
				defer adding.Unlock()
				r.samples = append(r.samples, telemetry.Sample{Stream: stream, LostRate: percent, Timestamp: m.asked.UnixMilli()})
			}
			return err
		})
	}
	return asking.Wait()
}

// list has a row for each protocol of a stream. Any of them serves to ask about it.
func (z *zlMediaKit) list(ctx context.Context) error {
	media := map[telemetry.Stream]*zlMedia{}
	var code int
	err := z.get(ctx, "index/api/getMediaList", url.Values{"secret": {z.Password.Get()}}, func(d *json.Decoder) (err error) {
		code, err = eachItem(d, "data", "code", func(m *zlMedia) {
			stream := telemetry.Stream{DeviceNum: m.Stream, ChannelNum: m.App}
			if known := z.media[stream]; known != nil {
				m.asked, m.lacksLoss = known.asked, known.lacksLoss
			}
			// With several virtual hosts, always the same one is taken.
			if other := media[stream]; other == nil || m.Vhost < other.Vhost {
				media[stream] = m
			}
		})
		return err
	})
	if err = cmp.Or(err, zlError(code)); err == nil {
		z.media, z.listed = media, time.Now()
	}
	return err
}

// loss is in whole percent, since anyone last asked.
func (z *zlMediaKit) loss(ctx context.Context, m *zlMedia) (percent float64, measured bool, err error) {
	var info zlMedia
	query := url.Values{"secret": {z.Password.Get()}, "schema": {m.Schema}, "vhost": {m.Vhost}, "app": {m.App}, "stream": {m.Stream}}
	if err := z.get(ctx, "index/api/getMediaInfo", query, func(d *json.Decoder) error { return d.Decode(&info) }); err != nil || info.Code == zlNotFound {
		return 0, false, err
	}
	recent, video := time.Since(m.asked) <= pollTimeout, info.video()
	m.asked, m.lacksLoss = time.Now(), video != nil && (video.Loss == nil || *video.Loss < 0)
	// Over 100 is a count of lost packets that has fallen, and has no sign.
	if !recent || video == nil || m.lacksLoss || *video.Loss > 100 {
		return 0, false, zlError(info.Code)
	}
	return *video.Loss, true, nil
}
