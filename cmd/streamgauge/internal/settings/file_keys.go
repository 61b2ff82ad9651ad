package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
)

// keys are the names that the config file may have for one command.
type keys struct {
	// of is the command whose settings the file should hold, and taken has those.
	of    string
	taken []string
	// owners has a command for every flag of any.
	owners map[string]string
}

// keysFor lets a gateway's or a centre's file serve the commands that work beside it. The two themselves
// take only their own, since a key that they ignored would seem to be in force. check tries the file as run reads it.
func keysFor(ctx *kong.Context) keys {
	command := ctx.Model.Node
	if i := slices.IndexFunc(ctx.Path, func(p *kong.Path) bool { return p.Command != nil }); i >= 0 {
		command = ctx.Path[i].Command
	}
	k := keys{of: command.Name, owners: map[string]string{}}
	if k.of == "check" {
		k.of = "run"
	}
	if command == ctx.Model.Node {
		k.taken = settingsOf(command)
	}
	for _, other := range ctx.Model.Children {
		isDaemon := func(name string) bool { return name == "run" || name == "centre" }
		if other.Name == k.of || isDaemon(other.Name) && !isDaemon(k.of) {
			k.taken = append(k.taken, settingsOf(other)...)
		}
		for _, name := range settingsOf(other) {
			k.owners[plain(name)] = cmp.Or(k.owners[plain(name)], other.Name)
		}
	}
	return k
}

// settingsOf leaves out the flags with no variable, which pick what one run of a command looks at.
func settingsOf(node *kong.Node) (names []string) {
	for _, flag := range node.Flags {
		if flag.Name != "help" && flag.Name != "config" && len(flag.Envs) > 0 {
			names = append(names, flag.Name)
		}
	}
	for _, child := range node.Children {
		names = append(names, settingsOf(child)...)
	}
	return names
}

// plain makes mqtt-url, mqtt_url and mqttUrl the same key.
func plain(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
}

// find returns the flag that a key names.
func (k keys) find(key string) (string, error) {
	if i := slices.IndexFunc(k.taken, func(name string) bool { return plain(name) == plain(key) }); i >= 0 {
		return k.taken[i], nil
	}
	problem := fmt.Sprintf("unknown setting %q", key)
	if owner := k.owners[plain(key)]; owner != "" {
		problem = fmt.Sprintf("%q is a setting of `%s`, not of `%s`", key, owner, k.of)
	}
	if similar := k.similar(key); len(similar) > 0 && len(similar) <= 3 {
		return "", fmt.Errorf("%s; did you mean %s?", problem, strings.Join(similar, " or "))
	}
	return "", fmt.Errorf("%s; `streamgauge %s --help` lists them", problem, k.of)
}

// similar are the names that have the key as a word, or that it may be a slip for.
func (k keys) similar(key string) []string {
	key = plain(key)
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(k.taken))), func(name string) bool {
		return !slices.Contains(strings.Split(name, "-"), key) && levenshtein.ComputeDistance(plain(name), key) > min(len(key)/4, 2)
	})
}
