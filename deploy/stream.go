// Package deploy holds the files that a deployment needs. The program and the tests read those same files.
package deploy

import (
	_ "embed"
	"encoding/json"

	"github.com/nats-io/nats.go/jetstream"
)

//go:embed nats-stream.json
var streamJSON []byte

// JetStream returns the JetStream stream in nats-stream.json, over other subjects if any are given.
func JetStream(subjects ...string) jetstream.StreamConfig {
	var config jetstream.StreamConfig
	if err := json.Unmarshal(streamJSON, &config); err != nil {
		panic(err)
	}
	if len(subjects) > 0 {
		config.Subjects = subjects
	}
	return config
}
