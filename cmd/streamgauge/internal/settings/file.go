package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/console"
)

// File is the flag that names the config file.
type File struct {
	Config string `placeholder:"FILE" help:"A YAML file of settings, named as the flags are. Flags win over variables, and variables over the file."`
}

// fileResolver gives kong the values in the config file.
type fileResolver struct {
	loaded bool
	values map[string]*yaml.Node
	err    error
}

// Validate reports a fault of the file as a whole.
func (r *fileResolver) Validate(*kong.Application) error { return r.err }

// Resolve hands over values as they are written, so that `site: 007` stays text.
func (r *fileResolver) Resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if !r.loaded {
		r.loaded = true
		if path := given(ctx, "config"); path != "" {
			if r.values, r.err = load(path, keysFor(ctx)); r.err != nil {
				r.err = fmt.Errorf("--config %s: %w", path, r.err)
			}
		}
	}
	node := r.values[flag.Name]
	inEnvironment := slices.ContainsFunc(flag.Envs, func(name string) bool { _, set := os.LookupEnv(name); return set })
	switch {
	// A flag with no variable picks what a command looks at, as report's --site does. A gateway's setting of that name is not meant for it.
	case node == nil || len(flag.Envs) == 0 || inEnvironment || node.Tag == "!!null":
		return nil, nil
	case flag.Name == "mqtt-topic" && node.Value == defaultTopic && r.patternLeavesDefault(ctx):
		return nil, nil
	case node.Kind == yaml.ScalarNode:
		// No shell has seen the file, and a folder named ~ is never what was meant.
		if isPath := flag.PlaceHolder == "FILE" || flag.Name == "data-dir"; isPath && strings.HasPrefix(node.Value, "~/") {
			return kong.ExpandPath(node.Value), nil
		}
		return node.Value, nil
	}
	var texts []string
	if !flag.IsSlice() || node.Decode(&texts) != nil {
		return nil, fmt.Errorf("line %d of the config file: expected one value", node.Line)
	}
	list := []any{} // kong takes no other kind of list.
	for _, text := range texts {
		list = append(list, text)
	}
	return list, nil
}

// given returns a text flag's value so far, from the command line or a variable.
func given(ctx *kong.Context, name string) (text string) {
	flags := ctx.Flags()
	if i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == name }); i >= 0 {
		text, _ = ctx.FlagValue(flags[i]).(string)
	}
	return text
}

// defaultTopic is spelt out in the first release's sample file, so there it was nobody's choice.
const defaultTopic = "quality/#"

// patternLeavesDefault reports whether --topic-pattern fits no topic within defaultTopic.
func (r *fileResolver) patternLeavesDefault(ctx *kong.Context) bool {
	pattern := cmp.Or(given(ctx, "topic-pattern"), cmp.Or(r.values["topic-pattern"], new(yaml.Node)).Value)
	first, _, _ := strings.Cut(pattern, "/")
	return pattern != "" && first != "quality" && !strings.ContainsAny(first, "+#{")
}

// quoteIt is the advice for a value that YAML reads as markup. It may be a password, so it is not shown.
const quoteIt = "put a value that starts with ! & or * in quotes"

func load(path string, known keys) (map[string]*yaml.Node, error) {
	text, err := console.ReadFile(path)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err)
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) || err == nil && document.Content[0].Tag == "!!null" {
		return nil, nil
	} else if err != nil && strings.Contains(err.Error(), "unknown anchor") {
		return nil, errors.New(quoteIt)
	} else if err != nil {
		return nil, err
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: expected lines such as `window: 60s`", root.Line)
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("it has more than one document: remove the `---` between them")
	}
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		name, err := known.find(key.Value)
		switch {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", key.Line, err)
		case values[name] != nil:
			return nil, fmt.Errorf("line %d: %s is set twice", key.Line, name)
		case !strings.HasPrefix(value.Tag, "!!") || value.Anchor != "" && value.Tag == "!!null":
			return nil, fmt.Errorf("line %d: %s: %s", key.Line, name, quoteIt)
		case hiddenLine(text, key, value, known):
			return nil, fmt.Errorf("line %d: %s would take in the indented line below it; start each setting at the margin, with a space after its colon", key.Line, name)
		}
		values[name] = value
	}
	return values, nil
}

// hiddenLine reports whether YAML has taken an indented line that is meant as a setting for a value, or for more of one.
func hiddenLine(text []byte, key, value *yaml.Node, known keys) bool {
	if slices.ContainsFunc(value.Content, func(item *yaml.Node) bool { return hiddenLine(text, item, item, known) }) {
		return true
	}
	if value.Kind != yaml.ScalarNode || value.Style != 0 {
		return false
	}
	// A value of several lines has spaces for their ends. Only a jq program is that long.
	if !bytes.Contains(text, []byte(value.Value)) {
		return plain(key.Value) != "transform"
	}
	end := strings.IndexAny(value.Value, ":= ")
	return value.Line > key.Line && end > 0 && len(known.similar(value.Value[:end])) > 0 && !strings.HasPrefix(value.Value[end:], "://")
}
