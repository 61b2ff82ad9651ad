package telemetry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// unmarshalRecord also takes whole numbers as data tools write them again: 60.0 and 1.772403e12. Its errors are in the format's words.
func unmarshalRecord(data []byte, r *Record) error {
	err := json.Unmarshal(data, r)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		err = json.Unmarshal(plainWholeNumbers(data), r)
	}
	wrong, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err == nil:
		return nil
	case !mistyped || wrong.Field == "":
		return errors.New("not a JSON object, or cut off")
	}
	want := "of the right kind"
	switch wrong.Type.Kind() {
	case reflect.Int, reflect.Int64:
		want = "a whole number"
	case reflect.Float64:
		want = "a number"
	case reflect.String:
		want = "text in quotes"
	default:
	}
	return fmt.Errorf("%s is not %s", wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], want)
}

func plainWholeNumbers(data []byte) (plain []byte) {
	tokens, copied := json.NewDecoder(bytes.NewReader(data)), 0
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		number, _ := token.(json.Number)
		if value, err := number.Float64(); err == nil && value == math.Trunc(value) && math.Abs(value) < 1<<53 {
			end := int(tokens.InputOffset())
			plain, copied = strconv.AppendInt(append(plain, data[copied:end-len(number)]...), int64(value), 10), end
		}
	}
	return append(plain, data[copied:]...)
}
