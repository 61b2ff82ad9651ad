# Every setting of `streamgauge centre`, at its default. Use it with --config, and keep it private: a
# URL to notify may hold a secret. docs/centre.md describes them.
#
# Most centres set only notify, public-url, nats-ws-listen, nats-tls-cert and nats-tls-key.

##### Notifications

# A list, such as [https://example.com/hook, ntfy://ntfy.sh/my-cameras].
notify:
# Where people reach the fleet page, for links.
public-url:
timezone:

##### Its own NATS, which runs unless nats-url is set

nats-listen: 127.0.0.1:4222
# Sites come in here. For other machines, add a site with `streamgauge centre site add NAME`, and set 0.0.0.0:9482.
nats-ws-listen: 127.0.0.1:9482
# The centre's certificate, as PEM. SIGHUP reloads it.
nats-tls-cert:
nats-tls-key:
nats-subject: quality.results
events-subject: quality.events

##### A NATS of your own

nats-url:
nats-domain:
nats-username:
nats-password:
nats-password-file:
nats-token:
nats-token-file:
nats-nkey-file:
nats-creds-file:
nats-tls-ca:

##### Store

data-dir:
# postgres://… in place of SQLite.
database-url:
database-url-file:
keep-windows: 14d
keep-rollups: 397d

##### HTTP and logs

http-listen: 127.0.0.1:9481
# Off loopback, only /healthz and /readyz are served without one.
http-token:
http-token-file:
log-level: info
log-format: auto
