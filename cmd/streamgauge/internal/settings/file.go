package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

// File is the flag that names the config file.
type File struct {
	Config string `placeholder:"FILE" help:"A YAML file of settings, named as the flags are. Flags win over variables, and variables over the file."`
}

// fileResolver gives kong the values in the config file. One file serves every command.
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
		i := slices.IndexFunc(ctx.Model.Flags, func(f *kong.Flag) bool { return f.Name == "config" })
		if path, _ := ctx.FlagValue(ctx.Model.Flags[i]).(string); path != "" {
			if r.values, r.err = load(path, flagNames(ctx.Model.Node)); r.err != nil {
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

// quoteIt is the advice for a value that YAML reads as markup. It may be a password, so it is not shown.
const quoteIt = "put a value that starts with ! & or * in quotes"

func load(path string, known []string) (map[string]*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	var document yaml.Node
	decoder := yaml.NewDecoder(file)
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
		i := slices.IndexFunc(known, func(name string) bool { return plain(name) == plain(key.Value) })
		if i < 0 {
			return nil, fmt.Errorf("line %d: unknown setting %q; `streamgauge run --help` lists them", key.Line, key.Value)
		}
		if values[known[i]] != nil {
			return nil, fmt.Errorf("line %d: %s is set twice", key.Line, known[i])
		}
		if !strings.HasPrefix(value.Tag, "!!") || value.Anchor != "" && value.Tag == "!!null" {
			return nil, fmt.Errorf("line %d: %s: %s", key.Line, known[i], quoteIt)
		}
		values[known[i]] = value
	}
	return values, nil
}

// plain makes mqtt-url, mqtt_url and mqttUrl the same key.
func plain(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
}

func flagNames(node *kong.Node) (names []string) {
	for _, flag := range node.Flags {
		if flag.Name != "help" && flag.Name != "config" {
			names = append(names, flag.Name)
		}
	}
	for _, child := range node.Children {
		names = append(names, flagNames(child)...)
	}
	return names
}
