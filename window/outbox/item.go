package outbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// Item is a result or an event that waits to be sent, or a note that stands for a damaged record.
type Item struct {
	// ID is the message's own. A damaged item gets one made from its content.
	ID string
	// Body is the item as it is stored, and as it is sent.
	Body []byte
	// Made is when the result or the event was made, in epoch ms.
	Made int64
	// Damage says why the item can never be sent, or is nil.
	Damage error
}

// Parse reads a stored item.
func Parse(body []byte) Item {
	var fields struct {
		ID         string `json:"id"`
		CreateTime int64  `json:"createTime"`
		Time       int64  `json:"time"`
		note
	}
	err := json.Unmarshal(body, &fields)
	if err == nil && telemetry.IsDigest(fields.ID) && !bytes.ContainsRune(body, '\n') {
		return Item{ID: fields.ID, Body: body, Made: cmp.Or(fields.CreateTime, fields.Time)}
	}
	damage := errors.New("damaged record: it is not a result")
	if err == nil && fields.Cause != "" {
		damage = fmt.Errorf("damaged record in %s: %s", fields.Key, fields.Cause)
	}
	return damaged(body, damage)
}

// parseLine reads an item of a batch. The batch has a checksum, so only the id needs reading, and that comes first.
func parseLine(body []byte, made int64) Item {
	rest, isFirst := bytes.CutPrefix(body, []byte(`{"id":"`))
	if id, _, _ := bytes.Cut(rest, []byte(`"`)); isFirst && telemetry.IsDigest(string(id)) {
		return Item{ID: string(id), Body: body, Made: made}
	}
	return Parse(body)
}

func damaged(body []byte, cause error) Item {
	return Item{ID: "damaged-" + telemetry.Digest(body), Body: body, Damage: cause}
}

// ResultItem encodes a result.
func ResultItem(r *telemetry.Result) Item { return Item{ID: r.ID, Body: encode(r), Made: r.CreateTime} }

// EventItem encodes an event.
func EventItem(e telemetry.Event) Item { return Item{ID: e.ID, Body: encode(e), Made: e.Time} }

type note struct {
	Cause string `json:"damaged"`
	Key   string `json:"key"`
	Field string `json:"field,omitempty"`
	// Value is quoted as a Go string, because it need not be text.
	Value string `json:"value,omitempty"`
}

// DamageNote returns the body that stands on the result list for a record that cannot be read.
func DamageNote(cause error, key, field, value string) string {
	if value != "" {
		value = strconv.Quote(value)
	}
	return string(encode(note{cause.Error(), key, field, value}))
}

// encode cannot fail, because its types hold only text and finite numbers.
func encode[T *telemetry.Result | telemetry.Event | note](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
