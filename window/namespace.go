package window

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// FormatVersion is the version of what this package keeps in Redis.
const FormatVersion = "2"

// CheckFormat returns a namespace's format version, which is empty for a new one. The error is an
// ErrUnusable if this release cannot read it.
func CheckFormat(ctx context.Context, rdb redis.UniversalClient, namespace string) (version string, err error) {
	key := keyspace(Prefix(namespace)).format()
	version, err = rdb.Get(ctx, key).Result()
	// A Cluster client is told MOVED only while the namespace changes nodes.
	switch _, cluster := rdb.(*redis.ClusterClient); {
	case errors.Is(err, redis.Nil):
		return "", nil
	case redis.HasErrorPrefix(err, "MOVED") && !cluster:
		return "", fmt.Errorf("%w: it is one node of a Cluster; name a second node in its URL with ?addr=HOST:PORT", ErrUnusable)
	case err != nil && !isWrongType(err):
		return "", err
	case version != "1" && version != FormatVersion:
		return version, fmt.Errorf("%w: %s holds format version %q, and this release reads versions up to %s; "+
			"run the release that wrote it, or use another namespace", ErrUnusable, key, version, FormatVersion)
	}
	return version, nil
}

// claimNamespace brings a namespace to this release's format, and returns its id and its site's name, which
// becomes cfg.Site unless that is empty.
func (db *database) claimNamespace(ctx context.Context, cfg *Config) (site, id string, err error) {
	version, err := CheckFormat(ctx, db.rdb, cfg.Namespace)
	if err == nil && version == "1" {
		err = db.migrateFormat1(ctx, cfg.Namespace)
	}
	if err != nil {
		return "", "", err
	}
	// Boxes often share a host name, and their results would then share ids. Format 1's went by the bare one.
	byDefault := cfg.Host
	if version != "1" {
		byDefault = cmp.Or(byDefault, "site") + "-" + strings.ToLower(rand.Text()[:4])
	}
	reply, err := arguments{FormatVersion, cfg.Site, byDefault, rand.Text()}.
		run(ctx, db.rdb, namespaceScript, db.keys.format(), db.keys.site(), db.keys.id()).StringSlice()
	if err != nil {
		return "", "", db.quarantineWrongType(ctx, err, typedKey{db.keys.site(), "string"}, typedKey{db.keys.id(), "string"})
	}
	before := reply[0]
	if cfg.Site != "" && cfg.Site != before {
		cfg.Log.Warn().Str("stored", before).Str("site", cfg.Site).
			Msg("the site's name changes; results that were made before keep the stored one")
	}
	return cmp.Or(cfg.Site, before), reply[1], nil
}
