// Package script loads Lua scripts for Redis from embedded files.
package script

import (
	"embed"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Script can be run by its hash, and knows its source.
type Script struct {
	*redis.Script
	Source string
}

// Load reads lua/NAME.lua, and puts prelude after its first line, which is where Redis wants a script's flags.
func Load(files embed.FS, name, prelude string) Script {
	text, err := files.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err) // the files are compiled in
	}
	flags, body, _ := strings.Cut(string(text), "\n")
	source := flags + "\n" + prelude + body
	return Script{redis.NewScript(source), source}
}
