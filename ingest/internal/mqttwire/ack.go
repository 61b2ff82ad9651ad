package mqttwire

import (
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/streamgauge/streamgauge/ingest"
	"github.com/streamgauge/streamgauge/ingest/decode"
)

// Ack stands for a PUBACK, PUBREC or PUBCOMP.
func Ack(kind byte, id uint16) ingest.Ack { return ingest.Ack(kind)<<16 | ingest.Ack(id) }

// AppendAck adds the packet. With a code of 0 it means success in every version of MQTT.
func AppendAck(b []byte, ack ingest.Ack, code byte) []byte {
	first := byte(ack>>16) << 4
	if code == 0 {
		return append(b, first, 2, byte(ack>>8), byte(ack))
	}
	return append(b, first, 3, byte(ack>>8), byte(ack), code)
}

// reasonCode is MQTT 5's word for the reason of a reject, of those that a PUBACK may carry (3.4.2.1).
func reasonCode(reason string) byte {
	switch reason {
	case ingest.ReasonForbidden:
		return packets.ErrNotAuthorized.Code
	case string(decode.WrongTopic):
		return packets.ErrTopicNameInvalid.Code
	case string(decode.TooLarge), ingest.ReasonTooManyStreams, ingest.ReasonWindowFull:
		return packets.ErrQuotaExceeded.Code
	}
	return packets.ErrPayloadFormatInvalid.Code
}
