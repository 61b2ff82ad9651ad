# Every setting of `streamgauge run`, at its default. Use it with --config.
#
# A key is the flag's name. A flag wins over its STREAMGAUGE_* variable, and that wins over this file.
# A key with no value is not set. An unknown key is an error. `streamgauge check --config FILE` tests
# the settings and each link. Give a secret in its -file form, which SIGHUP reloads, or keep this file private.
#
# Most sites set only nats-url, site, and either cameras or mqtt-listen and mqtt-credentials.

##### The built-in broker, which runs unless mqtt-url is set

# Off loopback it needs mqtt-credentials, client certificates or mqtt-allow-anonymous. "" for TLS only, or for none.
mqtt-listen: 127.0.0.1:1883
# The address for TLS, such as 0.0.0.0:8883. It needs mqtt-tls-cert and mqtt-tls-key.
mqtt-tls-listen:
# The file of devices that may connect, which `streamgauge device` edits. SIGHUP reloads it.
mqtt-credentials:
# Lets anyone who can reach the port publish for any camera.
mqtt-allow-anonymous: false
# Keep it below the limit on open files.
mqtt-max-connections: 20000

##### A broker of your own

# tcp://, ssl://, ws:// or wss://. The broker acknowledges devices itself, so give it mosquitto.conf's limits.
mqtt-url:
mqtt-username:
mqtt-password:
mqtt-password-file:
# Gateways with the same group split the messages between them.
mqtt-share:
# Names this gateway's session at the broker. By default one is made and kept in data-dir.
gateway-id:

##### MQTT over TLS, either way in, as PEM files

# With the built-in broker, a CA makes it ask for client certificates.
mqtt-tls-ca:
mqtt-tls-cert:
mqtt-tls-key:

##### Cameras and media servers, which the gateway measures itself

# A CSV list with the columns deviceNum, channelNum, name, unitId, url, user and password. SIGHUP reloads it.
cameras:
# udp, tcp, or auto to try them in that order. Only udp shows the network's own loss.
rtsp-transport: auto
# The CA of rtsps cameras and https media servers, as PEM.
cameras-tls-ca:
# The API of a MediaMTX, such as http://127.0.0.1:9997.
mediamtx-url:
mediamtx-username:
mediamtx-password:
mediamtx-password-file:
# The API of a ZLMediaKit, such as http://127.0.0.1:80.
zlmediakit-url:
zlmediakit-secret:
zlmediakit-secret-file:

##### Samples

# The topics that carry samples. By default those of topic-pattern, or else "quality/#".
mqtt-topic:
# Where the ids are in a topic, such as "site/+/{deviceNum}/{channelNum}".
topic-pattern:
# Where each field is in a foreign payload, such as tracks.0.loss.
device-path:
channel-path:
unit-path:
lost-rate-path:
timestamp-path:
# percent, fraction, or rtcp for 256ths. It is never guessed.
lost-rate-unit: percent
# Further fields whose mean, min and max go on each result, such as [bitrate, fps=video.fps].
extra:
# A jq program that makes samples of a payload of any other shape, such as "{lostRate: .}".
transform:
transform-file:
# For dates that name no zone, such as Asia/Shanghai. By default the machine's.
timezone:

##### Windows

# Goes on every result. Without it, the namespace keeps the name that it has, and a new one gets the host
# name and four random characters.
site:
# 1s or more. Halving it doubles the results, and halves the outage that Redis has room for.
window: 60s
# How much longer a window waits for its samples. One that comes after that makes a late result.
grace: 5s
# How often a stream sends. It gives expectedCount.
sample-interval: 1s
# A stream is silent after this long without a measured sample.
silent-after: 30s
# auto corrects wrong clocks, device believes them, and arrival ignores them.
timestamps: auto
# A sample at or above this lostRate, in percent, is degraded or severe.
degraded-threshold: 1
severe-threshold: 10
# How many reported samples of each stream are remembered, to know their repeats.
repeat-memory: 3600
# Samples past these limits are rejected: streams in all and of one deviceNum, and samples in one stream's window.
# A new stream first takes the place of the longest silent.
max-streams: 100000
max-device-streams: 10000
max-window-samples: 100000

##### Redis

# Holds the gateway's own Redis and its id. By default ~/.local/state/streamgauge, or
# /var/lib/streamgauge under the systemd unit.
data-dir:
# Starts every key. Gateways that share one share their work.
namespace: streamgauge
# The cap of the gateway's own Redis, such as 512MiB. By default a quarter of the machine's memory,
# or the container's. It sets how long an outage can be: `streamgauge status` shows the hours.
redis-max-memory:
# Use this Redis instead of running one: redis://, rediss:// or unix://. Add ?master_name=NAME for
# Sentinel, or ?addr=HOST:PORT for Cluster. Give it the settings in redis.conf.
redis-url:
redis-username:
redis-password:
redis-password-file:
# PEM files, for rediss://.
redis-tls-ca:
redis-tls-cert:
redis-tls-key:

##### NATS

# The centre's server, or several joined by commas: nats://, tls://, ws:// or wss://.
# Only the last two are compressed, so use wss:// on a metered link.
nats-url: nats://127.0.0.1:4222
nats-subject: quality.results
# Silent and resumed streams, and heartbeats.
events-subject: quality.events
# What confirms a result: jetstream, reply, core, or auto for whoever answers. What a subscriber takes
# without an answer, auto keeps for a day and core forgets. Use a stream in production.
delivery: auto
# The JetStream domain in which tail, report and check look for the stream. The gateway needs none.
nats-domain:
# One way to log in: a user, a token, an nkey seed or a .creds file.
nats-username:
nats-password:
nats-password-file:
nats-token:
nats-token-file:
nats-nkey-file:
nats-creds-file:
# PEM files.
nats-tls-ca:
nats-tls-cert:
nats-tls-key:

##### HTTP and logs

# The status page, the API and /metrics.
http-listen: 127.0.0.1:9480
# Off loopback, only /healthz and /readyz are served without one.
http-token:
http-token-file:
# debug, info, warn or error.
log-level: info
# text, json, or auto for text on a terminal and JSON elsewhere.
log-format: auto
