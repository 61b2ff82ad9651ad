package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/ownredis"
	"github.com/streamgauge/streamgauge/window"
)

// Redis says where a gateway's data is.
type Redis struct {
	DataDir   string `default:"${dataDir}" help:"Holds the gateway's own Redis and its id. Created if missing."`
	Namespace string `default:"${namespace}" help:"Starts every key. Gateways that share one share their work."`

	RedisURL          string `name:"redis-url" placeholder:"URL" help:"Use this Redis instead of running one: redis://, rediss:// or unix://. Add ?master_name=NAME for Sentinel, or ?addr=HOST:PORT for Cluster."`
	RedisUsername     string `placeholder:"NAME" help:"User at --redis-url."`
	RedisPassword     string `placeholder:"TEXT" help:"Its password."`
	RedisPasswordFile string `placeholder:"FILE" help:"A file that holds the password."`
	RedisTLS          TLS    `embed:"" prefix:"redis-tls-"`
}

// RedisTarget names the server, without secrets.
func (r Redis) RedisTarget() string {
	if r.RedisURL == "" {
		return "its own, in " + r.DataDir
	}
	return Redact(r.RedisURL)
}

// RedisClient returns a client of --redis-url, or of the gateway's own Redis. It does not connect.
func (r Redis) RedisClient(files *Files) (redis.UniversalClient, error) {
	if r.RedisURL == "" {
		if r.RedisUsername+r.RedisPassword+r.RedisPasswordFile != "" || r.RedisTLS != (TLS{}) {
			return nil, errors.New("--redis-username, --redis-password and --redis-tls-* need --redis-url; the gateway's own Redis is on a private socket")
		}
		o := ownredis.ClientOptions(r.DataDir)
		o.Protocol, o.ContextTimeoutEnabled, o.DialerRetries = protocol, true, 1
		return redis.NewClient(o), nil
	}
	u, err := parseURL("redis-url", r.RedisURL, "redis", "rediss", "unix")
	if err != nil {
		return nil, err
	}
	password, err := secret(files, "redis-password", r.RedisPassword, r.RedisPasswordFile)
	if err != nil {
		return nil, err
	}
	secure, err := r.RedisTLS.config("redis", files)
	if err != nil {
		return nil, err
	}
	if secure != nil && u.Scheme != "rediss" {
		return nil, fmt.Errorf("--redis-url %q: must start with rediss:// when a --redis-tls-* file is set", Redact(r.RedisURL))
	}
	// The three kinds of options share these fields by name only.
	apply := func(user, inURL string, login *func() (string, string), dial *dialFunc, proto, dialRetries *int, contextTimeouts *bool) {
		*login = func() (string, string) { return cmp.Or(r.RedisUsername, user), cmp.Or(password.Get(), inURL) }
		*proto, *dialRetries, *contextTimeouts = protocol, 1, true
		if secure != nil {
			*dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				return redis.NewDialer(&redis.Options{TLSConfig: secure.Get()})(ctx, network, address)
			}
		}
	}
	switch query := u.Query(); {
	case query.Has("master_name"):
		var o *redis.FailoverOptions
		if o, err = redis.ParseFailoverURL(r.RedisURL); err == nil {
			apply(o.Username, o.Password, &o.CredentialsProvider, &o.Dialer, &o.Protocol, &o.DialerRetries, &o.ContextTimeoutEnabled)
			return redis.NewFailoverClient(o), nil
		}
	case query.Has("addr"):
		var o *redis.ClusterOptions
		if o, err = redis.ParseClusterURL(r.RedisURL); err == nil {
			apply(o.Username, o.Password, &o.CredentialsProvider, &o.Dialer, &o.Protocol, &o.DialerRetries, &o.ContextTimeoutEnabled)
			// A dead master sends no redirect, so only a fresh map shows its successor.
			o.ClusterStateReloadInterval = 2 * time.Second
			return redis.NewClusterClient(o), nil
		}
	default:
		var o *redis.Options
		if o, err = redis.ParseURL(r.RedisURL); err == nil {
			apply(o.Username, o.Password, &o.CredentialsProvider, &o.Dialer, &o.Protocol, &o.DialerRetries, &o.ContextTimeoutEnabled)
			return redis.NewClient(o), nil
		}
	}
	return nil, fmt.Errorf("--redis-url %q: %w", Redact(r.RedisURL), err)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// OpenRedis returns a client of a gateway's Redis, once that has answered with a format that is known.
func (r Redis) OpenRedis(ctx context.Context) (redis.UniversalClient, error) {
	rdb, err := r.RedisClient(nil)
	if err != nil {
		return nil, err
	}
	if _, err = window.CheckFormat(ctx, rdb, r.Namespace); err == nil {
		return rdb, nil
	}
	rdb.Close()
	if r.RedisURL == "" && !errors.Is(err, window.ErrUnusable) {
		return nil, fmt.Errorf("no gateway is running on --data-dir %s, or it belongs to another user: %w", r.DataDir, err)
	}
	return nil, fmt.Errorf("open Redis at %s: %w", r.RedisTarget(), err)
}

// protocol is RESP2. With RESP3 the client looks for pushed messages before every reply, and we get none.
const protocol = 2

// OwnRedis is the settings of the Redis that the gateway runs.
type OwnRedis struct {
	RedisMaxMemory string `placeholder:"SIZE" help:"The memory cap of the gateway's own Redis, such as 512MiB. By default a quarter of the machine's, or the container's."`
}

func (o OwnRedis) maxMemory() (uint64, error) {
	if o.RedisMaxMemory != "" {
		size, err := humanize.ParseBytes(o.RedisMaxMemory)
		// The parser drops commas, which would read 1,5GB as 15GB.
		if err != nil || size < ownredis.LeastMemory || strings.Contains(o.RedisMaxMemory, ",") {
			return 0, fmt.Errorf("--redis-max-memory %q: must be a size of at least 2MiB, such as 512MiB or 1.5GB", o.RedisMaxMemory)
		}
		return size, nil
	}
	total, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("cannot tell the machine's memory, so set --redis-max-memory: %w", err)
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		total = min(total, container)
	}
	if strconv.IntSize == 32 {
		total = min(total, 3<<30) // What a 32-bit process can address.
	}
	// Redis takes more than it counts, a rewrite of its log up to as much again, and the gateway and the system the rest.
	return total / 4, nil
}
