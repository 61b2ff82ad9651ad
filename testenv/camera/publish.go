package camera

import (
	"context"
	"time"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/pion/rtp"
)

// Publish sends a script to a media server over UDP, after a wait and until it is done or ctx ends, and returns the truth.
// Its session stays until ctx ends. The SSRC never changes.
func Publish(ctx context.Context, url string, script Script, wait time.Duration) (Count, error) {
	video := &description.Media{Type: description.MediaTypeVideo, Formats: []format.Format{&format.H264{PayloadTyp: 96, PacketizationMode: 1}}}
	client := gortsplib.Client{Protocol: new(gortsplib.ProtocolUDP)}
	if err := client.StartRecording(url, &description.Session{Medias: []*description.Media{video}}); err != nil {
		return Count{}, err
	}
	context.AfterFunc(ctx, client.Close)
	time.Sleep(wait)
	sender := NewSender(script)
	frames := time.NewTicker(sender.Interval())
	defer frames.Stop()
	var err error
	for ; !sender.Done() && ctx.Err() == nil && err == nil; <-frames.C {
		sender.Frame(func(bytes []byte) {
			var packet rtp.Packet
			if err == nil {
				err = packet.Unmarshal(bytes)
			}
			if err == nil {
				err = client.WritePacketRTP(video, &packet)
			}
		})
	}
	if ctx.Err() != nil {
		err = nil
	}
	return sender.Count, err
}
