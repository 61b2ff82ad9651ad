package main_test

import (
	"crypto/tls"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
)

const secret = "hunter2-xyzzy"

func (g gateway) requireNoSecret(secrets ...string) {
	g.t.Helper()
	shown := g.Output()
	for _, path := range []string{"/", "/api/status", "/api/rejects", "/metrics", "/readyz"} {
		_, body := g.Get(path)
		shown += body
	}
	for _, s := range secrets {
		require.NotContains(g.t, shown, s)
	}
}

func tlsFlags(link string, ca *testenv.CA, c testenv.Cert) []string {
	return []string{"--" + link + "-tls-ca", ca.File, "--" + link + "-tls-cert", c.CertFile, "--" + link + "-tls-key", c.KeyFile}
}

func TestTLSCertificatesAndPasswordsOnAllThreeLinks(t *testing.T) {
	t.Parallel()
	ca := testenv.NewCA(t)
	theirs, ours := ca.Issue(t, "server"), ca.Issue(t, "gateway")

	passwords, mqttAddr := writeFile(t, ""), testenv.FreeAddr(t)
	require.NoError(t, exec.CommandContext(t.Context(), testenv.Program(t, "mosquitto_passwd"), "-b", passwords, "edge", secret).Run())
	broker := testenv.StartMosquitto(t, "allow_anonymous false", "password_file "+passwords, "max_queued_messages 0",
		"listener "+testenv.Port(mqttAddr)+" 127.0.0.1", "require_certificate true",
		"cafile "+ca.File, "certfile "+theirs.CertFile, "keyfile "+theirs.KeyFile)

	redisAddr := testenv.FreeAddr(t)
	testenv.StartRedisWithConfig(t, writeFile(t, fmt.Sprintf(
		"appendonly yes\ntls-port %s\ntls-ca-cert-file %s\ntls-cert-file %s\ntls-key-file %s\nuser default off\nuser edge on >%s ~{streamgauge}:* &* +@all\n",
		testenv.Port(redisAddr), ca.File, theirs.CertFile, theirs.KeyFile, secret)))

	c := startCentre(t, testenv.NATSOptions{Configure: func(o *server.Options) {
		var err error
		o.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: theirs.CertFile, KeyFile: theirs.KeyFile, CaFile: ca.File, Verify: true})
		require.NoError(t, err)
		require.Equal(t, tls.RequireAndVerifyClientCert, o.TLSConfig.ClientAuth)
		o.Username, o.Password, o.TLSTimeout, o.AuthTimeout = "edge", secret, testenv.Patience.Seconds(), testenv.Patience.Seconds()
	}}, nats.RootCAs(ca.File), nats.ClientCert(ours.CertFile, ours.KeyFile), nats.UserInfo("edge", secret))

	// flags gives each link its address and user, and then what more returns for it.
	flags := func(more func(link string) []string) (all []string) {
		for link, url := range map[string]string{"mqtt": "ssl://" + mqttAddr, "redis": "rediss://" + redisAddr, "nats": "tls://" + c.Addr} {
			all = slices.Concat(all, []string{"--" + link + "-url", url, "--" + link + "-username", "edge"}, more(link))
		}
		return all
	}
	login := func(cert testenv.Cert, password string) []string {
		file := writeFile(t, password+"\r\n")
		return flags(func(link string) []string { return append(tlsFlags(link, ca, cert), "--"+link+"-password-file", file) })
	}

	g := startGateway(t, append(login(ours, secret), "--log-level", "debug")...)
	publish(t, broker.Addr, "quality/cam1/1", sample(1, 0), "-u", "edge", "-P", secret)
	c.await(1)
	g.requireNoSecret(secret)
	streamgauge(t, append([]string{"check"}, login(ours, secret)...)...).succeeded(t)

	for name, args := range map[string][]string{
		"wrong password":    login(ours, secret+"?"),
		"wrong certificate": login(testenv.NewCA(t).Issue(t, "gateway"), secret),
		"unknown CA":        flags(func(link string) []string { return []string{"--" + link + "-password", secret} }),
	} {
		refused := streamgauge(t, append([]string{"check"}, args...)...)
		refused.failedWith(t, "FAIL  mqtt", "FAIL  redis", "FAIL  nats")
		assert.NotContains(t, refused.out+refused.err, secret, name)
	}

	g = newGateway(t, append(login(ours, secret+"?"), "--log-level", "debug")...)
	g.Launch()
	awaitOutput(t, g, "WRONGPASS")
	awaitOutput(t, g, "check --mqtt-username")
	require.False(t, g.Ready())
	g.requireNoSecret(secret)
}

// natsLogin is one way into a NATS server.
type natsLogin struct {
	configure    func(*server.Options)
	subscriber   nats.Option
	flag         string
	right, wrong string // files
	secret       string
}

func TestNATSLogins(t *testing.T) {
	t.Parallel()
	for name, makeLogin := range map[string]func(*testing.T) natsLogin{"token": tokenLogin, "nkey": nkeyLogin, "creds": credsLogin} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := makeLogin(t)
			c := startCentre(t, testenv.NATSOptions{Configure: l.configure}, l.subscriber)
			g := startGateway(t, "--nats-url", c.URL(), l.flag, l.wrong, "--log-level", "debug")
			testenv.Eventually(t, "the status names the refusal", func() bool {
				_, status := g.Get("/api/status")
				return strings.Contains(strings.ToLower(status), "authorization violation")
			})
			g.requireNoSecret(l.secret)
			g.Stop()

			g.Args = []string{"run", "--nats-url", c.URL(), l.flag, l.right, "--log-level", "debug"}
			g.Start()
			publish(t, g.MQTTAddr, "quality/cam1/1", sample(1, 0))
			c.await(1)
			g.requireNoSecret(l.secret)
		})
	}
}

func tokenLogin(t *testing.T) natsLogin {
	return natsLogin{
		configure: func(o *server.Options) { o.Authorization = secret }, subscriber: nats.Token(secret),
		flag: "--nats-token-file", right: writeFile(t, secret+"\n"), wrong: writeFile(t, secret+"?"), secret: secret,
	}
}

type nkey struct {
	nkeys.KeyPair
	public, seed string
}

func newNKey(t *testing.T, kind nkeys.PrefixByte) nkey {
	pair, err := nkeys.CreatePair(kind)
	require.NoError(t, err)
	public, err := pair.PublicKey()
	require.NoError(t, err)
	seed, err := pair.Seed()
	require.NoError(t, err)
	return nkey{pair, public, string(seed)}
}

func nkeyLogin(t *testing.T) natsLogin {
	user := newNKey(t, nkeys.PrefixByteUser)
	return natsLogin{
		configure: func(o *server.Options) { o.Nkeys = []*server.NkeyUser{{Nkey: user.public}} }, subscriber: nats.Nkey(user.public, user.Sign),
		flag: "--nats-nkey-file", right: writeFile(t, user.seed+"\n"), wrong: writeFile(t, newNKey(t, nkeys.PrefixByteUser).seed), secret: user.seed,
	}
}

func credsLogin(t *testing.T) natsLogin {
	operator, account, user := newNKey(t, nkeys.PrefixByteOperator), newNKey(t, nkeys.PrefixByteAccount), newNKey(t, nkeys.PrefixByteUser)
	accountJWT, err := jwt.NewAccountClaims(account.public).Encode(operator)
	require.NoError(t, err)
	accounts := new(server.MemAccResolver)
	require.NoError(t, accounts.Store(account.public, accountJWT))
	credsFrom := func(issuer nkey) string {
		userJWT, err := jwt.NewUserClaims(user.public).Encode(issuer)
		require.NoError(t, err)
		creds, err := jwt.FormatUserConfig(userJWT, []byte(user.seed))
		require.NoError(t, err)
		return writeFile(t, string(creds))
	}
	right := credsFrom(account)
	return natsLogin{
		configure:  func(o *server.Options) { o.TrustedKeys, o.AccountResolver = []string{operator.public}, accounts },
		subscriber: nats.UserCredentials(right),
		flag:       "--nats-creds-file", right: right, wrong: credsFrom(newNKey(t, nkeys.PrefixByteAccount)), secret: user.seed,
	}
}

func TestSecretsInURLsAreNeverShown(t *testing.T) {
	t.Parallel()
	nobody := testenv.FreeAddr(t)
	g := newGateway(t, "--log-level", "debug", "--mqtt-url", "tcp://edge:"+secret+"@"+nobody,
		"--redis-url", "redis://edge:"+secret+"@"+nobody, "--nats-url", "nats://"+secret+"@"+nobody)
	g.Launch()
	awaitOutput(t, g, "reaching Redis fails")
	awaitOutput(t, g, "cannot connect to tcp://"+nobody)
	g.requireNoSecret(secret)

	// Unescaped, each of these makes the URL parse wrongly or not at all.
	for _, password := range []string{secret + "/x", "x#" + secret, secret + "?x", secret + "%zz", secret + " x", "12/" + secret} {
		for flag, scheme := range map[string]string{"--mqtt-url": "tcp", "--redis-url": "redis", "--nats-url": "nats"} {
			refused := streamgauge(t, "run", flag, scheme+"://edge:"+password+"@"+nobody)
			refused.failedWith(t, flag, "percent-escape")
			assert.NotContains(t, refused.err, secret)
		}
	}
}
