package fleet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"golang.org/x/sync/errgroup"

	"github.com/streamgauge/streamgauge/delay/wake"
)

// device is one connection and the streams that it speaks for: index, index + Connections, and so on.
//
// Its messages have positions. Position 2n is its nth sample, and 2n+1 is the repeat that may follow.
type device struct {
	*Fleet
	index   int
	streams int64

	// next is the position after the last one that was acknowledged.
	next      atomic.Int64
	connected atomic.Bool
	lag       atomic.Int64
}

// ackTimeout is how long a connection waits for a broker that has gone quiet.
const ackTimeout = 20 * time.Second

var errRefused = errors.New("the broker refused the connection")

func (d *device) acknowledged() int64 { return (d.next.Load() + 1) / 2 }

func (d *device) sampleAt(position int64) (stream int, round int64) {
	return d.index + int(position/2%d.streams)*d.cfg.Connections, position / 2 / d.streams
}

func (d *device) run(ctx context.Context) error {
	for attempt := d.index; ; attempt++ {
		conn, err := d.connect(ctx, d.cfg.Brokers[attempt%len(d.cfg.Brokers)])
		if err == nil {
			err = d.publish(ctx, conn)
		}
		if ctx.Err() != nil || err == nil || errors.Is(err, errRefused) {
			return cmp.Or(ctx.Err(), err)
		}
		if d.cfg.OnError != nil {
			d.cfg.OnError(err)
		}
		wake.Sleep(ctx.Done(), d.cfg.Retry)
	}
}

// publish returns nil once every sample has been acknowledged.
func (d *device) publish(ctx context.Context, conn net.Conn) error {
	d.connected.Store(true)
	defer d.connected.Store(false)
	both, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	inFlight := make(chan int64, d.cfg.InFlight-1)
	both.Go(func() error {
		defer close(inFlight)
		return d.write(ctx, conn, inFlight)
	})
	both.Go(func() error { return d.readAcks(conn, inFlight) })
	return both.Wait()
}

func (d *device) write(ctx context.Context, conn net.Conn, inFlight chan<- int64) error {
	out := bufio.NewWriterSize(conn, min(4096, 256*int(d.streams)))
	var payload []byte
	timer := time.NewTimer(0)
	defer timer.Stop()
	for position := d.next.Load(); ; position++ {
		stream, round := d.sampleAt(position)
		if position%2 == 1 {
			var repeats bool
			// The repeat of a sample that has no identity would count, and could hide one that is lost.
			clock := d.clocks[stream].Load()
			if round, repeats = d.repeated(stream, round); !repeats || clock != nil && clock.anonymous {
				continue
			}
		} else if wait := time.Until(d.due(stream, round)); wait > 0 && round < d.rounds.Load() {
			if err := out.Flush(); err != nil {
				return err
			}
			timer.Reset(wait)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-timer.C:
			}
		}
		if round >= d.rounds.Load() {
			return out.Flush()
		}

		select {
		case inFlight <- position:
		default:
			if err := out.Flush(); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case inFlight <- position:
			}
		}
		device := DeviceNum(stream)
		payload = d.appendPayload(payload[:0], device, stream, round)
		message := packets.PublishPacket{
			FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Qos: 1},
			TopicName:   d.cfg.Topic + "/" + device + "/1", MessageID: packetID(position), Payload: payload,
		}
		if err := message.Write(out); err != nil {
			return err
		}
	}
}

func packetID(position int64) uint16 { return uint16(position%65535) + 1 }

func (d *device) appendPayload(b []byte, device string, stream int, round int64) []byte {
	b = append(append(append(b, `{"deviceNum":"`...), device...), `","channelNum":"1","unitId":"`...)
	b = append(append(b, UnitID(stream)...), `","lostRate":`...)
	b = append(strconv.AppendFloat(b, d.LostRate(stream, round), 'f', -1, 64), `,"timestamp":`...)
	return append(strconv.AppendInt(b, d.shown(stream, round), 10), '}')
}

// readAcks relies on acknowledgements keeping their order [MQTT-4.6.0-2].
func (d *device) readAcks(conn net.Conn, inFlight <-chan int64) error {
	in := bufio.NewReaderSize(conn, min(4096, 16*int(d.streams)))
	for position := range inFlight {
		if in.Buffered() == 0 {
			if err := conn.SetReadDeadline(time.Now().Add(ackTimeout)); err != nil {
				return err
			}
		}
		packet, err := packets.ReadPacket(in)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("no acknowledgement for %v", ackTimeout)
		} else if err != nil {
			return err
		}
		if ack, ok := packet.(*packets.PubackPacket); !ok || ack.MessageID != packetID(position) {
			return fmt.Errorf("expected the acknowledgement of message %d, got %v", packetID(position), packet)
		}
		d.next.Store(position + 1)
		lag := time.Since(d.due(d.sampleAt(position)))
		d.waits[min(max(lag, 0)/waitStep, time.Duration(len(d.waits)-1))].Add(1)
		if int64(lag) > d.lag.Load() {
			d.lag.Store(int64(lag))
		}
	}
	return nil
}
