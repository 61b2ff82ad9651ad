//go:build postgres

package main_test

import (
	"fmt"
	"net/http"
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
)

func TestCentreHoldsMessagesWhileItsDatabaseIsAway(t *testing.T) {
	t.Parallel()
	c, now := newRealCentre(t), time.Now()
	c.postgres.Crash()
	c.Launch()
	testenv.Eventually(t, "its NATS works", func() bool { return c.Metric(`streamgauge_centre_link_up{link="nats"}`) == 1 })
	out := sendTo(t, c.NATSURL())
	for i := range 2 {
		out.send(second("s", "cam", now, -9+i, 0))
		c.awaitProblem("The database fails")
		require.Zero(t, c.Metric(`streamgauge_centre_link_up{link="database"}`))
		testenv.Eventually(t, "it is not ready", func() bool { return !c.Ready() })
		status, _ := c.Get("/api/report")
		require.Equal(t, http.StatusServiceUnavailable, status)
		c.postgres.Start()
		testenv.Eventually(t, "it is ready", c.Ready)
		c.awaitSamples("s", int64(10+10*i))
		c.postgres.Crash()
	}
}

func TestCentresOnAClusterShareTheWorkAndNotifyOnce(t *testing.T) {
	t.Parallel()
	hook, cluster := testenv.StartWebhook(t), testenv.StartNATSCluster(t, 3)
	args := []string{"--notify", hook.URL, "--nats-url", cluster[0].URL() + "," + cluster[1].URL() + "," + cluster[2].URL()}
	first := newRealCentre(t, args...)
	other := first.another(args...)
	other.Launch() // Both migrate at once.
	first.Start()
	testenv.Eventually(t, "both are ready", other.Ready)
	out, now := sendTo(t, cluster[1].URL()), time.Now()
	stream, err := out.Stream(t.Context(), "QUALITY")
	require.NoError(t, err)
	require.Equal(t, 3, stream.CachedInfo().Config.Replicas)

	const stored = `streamgauge_centre_messages_total{outcome="result"}`
	sent := int64(0)
	testenv.Eventually(t, "each has stored some", func() bool {
		out.send(second("s", fmt.Sprint(sent), now, -1, 0))
		sent++
		return first.Metric(stored) > 0 && other.Metric(stored) > 0
	})
	now = time.Now()
	out.send(heartbeat("s"), second("s", "bad", now, -1, 50))
	awaitNews(t, hook, "opened degraded bad")
	testenv.Eventually(t, "that is noted", func() bool { return first.Metric(`streamgauge_centre_waiting_notifications{receiver="1"}`) == 0 })

	first.Kill()
	cluster[0].Stop()
	out.send(second("s", "bad", now, 4, 0))
	awaitNews(t, hook, "opened degraded bad", "closed degraded bad")
	other.awaitSamples("s", 10*sent+20)
}

func TestCentreReloadsItsDatabaseLogin(t *testing.T) {
	t.Parallel()
	c := newRealCentre(t)
	wrong, err := url.Parse(c.postgres.URL())
	require.NoError(t, err)
	wrong.User = url.User("revoked")
	file := writeFile(t, wrong.String())
	c.Env = append(c.Env, "STREAMGAUGE_DATABASE_URL=", "STREAMGAUGE_DATABASE_URL_FILE="+file)
	c.Launch()
	awaitOutput(t, c, "revoked")
	overwrite(t, file, c.postgres.URL())
	c.Signal(syscall.SIGHUP)
	sendTo(t, c.NATSURL(), nats.RetryOnFailedConnect(true)).send(second("north", "cam", time.Now(), -1, 0))
	testenv.Eventually(t, "it is ready", c.Ready)
	c.awaitSamples("north", 10)
}
