package decode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

// One writer decodes every message, so a program must not keep it for long.
const (
	transformTime       = 100 * time.Millisecond
	transformTimePerMiB = time.Second
	maxOutputs          = 50_000
	maxOutputBytes      = 8 * MaxMessageSize
)

// transform is a jq program. It is given no environment, modules or further inputs.
type transform struct {
	code *gojq.Code
	name string
}

func newTransform(program, name string) (*transform, error) {
	query, err := gojq.Parse(program)
	var syntax *gojq.ParseError
	if errors.As(err, &syntax) {
		return nil, fmt.Errorf("%s: line %d: %w", name, 1+strings.Count(program[:min(syntax.Offset, len(program))], "\n"), err)
	}
	var code *gojq.Code
	if err == nil {
		code, err = gojq.Compile(query, gojq.WithVariables([]string{"$topic"}))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &transform{code, name}, nil
}

var errTooManyOutputs = errors.New("too many outputs")

// apply returns the program's outputs for each JSON value of a message, one a line.
func (t *transform) apply(topic, text string, rejects *rejectList) string {
	limit := transformTime + transformTimePerMiB*time.Duration(len(text))/MaxMessageSize
	var run transformRun
	var err error
	// The first time, it may be the gateway that was held up.
	for try := 0; try == 0 || try == 1 && errors.Is(err, context.DeadlineExceeded); try++ {
		run = transformRun{transform: t, topic: topic}
		err = run.all(text, limit)
	}
	switch {
	case errors.Is(err, errTooManyOutputs):
		rejects.add(&fault{reason: Transform, subject: t.name, problem: "gives over 50,000 outputs or 8 MiB for one message"}, text)
	case err != nil:
		rejects.add(&fault{reason: Transform, subject: t.name, problem: "takes over " + limit.Round(time.Millisecond).String() + " for this message"}, text)
	default:
		*rejects = run.rejects
	}
	if err != nil {
		return ""
	}
	return string(run.lines)
}

// transformRun is the program at work on one message.
type transformRun struct {
	*transform
	topic   string
	lines   []byte
	outputs int
	rejects rejectList
}

// separators are what may stand between the values of a message, besides JSON's own spaces.
const separators = " \t\r\n,\x00\x1e\ufeff"

// all fails only if a limit is reached. A value that is broken, or that the program fails on, costs only itself.
func (r *transformRun) all(text string, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if text = strings.TrimLeft(text, separators); text == "" {
		r.rejects.add(&fault{reason: Empty, problem: "the message holds no JSON value"}, text)
	}
	for ; text != "" && ctx.Err() == nil; text = strings.TrimLeft(text, separators) {
		values := json.NewDecoder(strings.NewReader(text))
		values.UseNumber() // Long ids keep their digits.
		var value any      // gojq takes nothing else.
		err := values.Decode(&value)
		end := int(values.InputOffset())
		if _, isNumber := value.(json.Number); isNumber && end < len(text) && !isSpace(text[end]) {
			err = errors.New("a number goes on with other characters") // 2,5 is not 2 and 5.
		}
		if err != nil {
			end = endOfValue(text)
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = errors.New("it is cut off")
			}
			r.rejects.add(&fault{reason: Malformed, subject: r.name, problem: "needs valid JSON:", advice: head(err.Error(), maxExcerpt)}, text[:end])
		} else if err := r.one(ctx, value, text[:end]); err != nil {
			return err
		}
		text = text[end:]
	}
	if text != "" {
		return ctx.Err()
	}
	return nil
}

// endOfValue returns the end of the broken value that starts text. An array takes the rest of the message with
// it, since the program would take its elements for whole messages.
func endOfValue(text string) int {
	switch text[0] {
	case '{':
		return endOfBroken(text, 0)
	case '[':
		return len(text)
	}
	return endOfJunk(text, 0, false)
}

func (r *transformRun) one(ctx context.Context, value any, text string) error {
	outputs := r.code.RunWithContext(ctx, value, r.topic)
	for output, more := outputs.Next(); more; output, more = outputs.Next() {
		err, failed := output.(error)
		var halt *gojq.HaltError
		switch {
		case !failed:
			line, _ := gojq.Marshal(output) // It encodes whatever a program can give.
			if r.lines, r.outputs = append(append(r.lines, line...), '\n'), r.outputs+1; r.outputs > maxOutputs || len(r.lines) > maxOutputBytes {
				return errTooManyOutputs
			}
			continue
		case errors.Is(err, context.DeadlineExceeded):
			return err
		case !errors.As(err, &halt) || halt.Value() != nil:
			r.rejects.add(&fault{reason: Transform, subject: r.name, problem: "fails:", other: err.Error()}, text)
		}
		break
	}
	return nil
}
