package broker

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// visit connects and leaves, and reports whether the session was resumed.
func (t *sessions) visit(id string, expiry time.Duration) bool {
	s, resumed := t.join(sessionKey{clientID: id}, &conn{}, false, expiry)
	t.leave(s)
	return resumed
}

func TestIdleSessionsExpireAndAreBounded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var table sessions
		require.False(t, table.visit("cam", time.Minute))
		require.True(t, table.visit("cam", time.Minute))
		time.Sleep(time.Minute)
		require.False(t, table.visit("cam", time.Minute))

		for i := range 50_000 {
			table.visit(fmt.Sprint(i), time.Hour)
		}
		require.Less(t, len(table.byKey), 35_000)
		require.True(t, table.visit(fmt.Sprint(50_000-DefaultMaxConnections), time.Hour))
		require.False(t, table.visit("0", time.Hour))
	})
}
