//go:build postgres

package store_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/reporter/centre/store"
	"github.com/streamgauge/streamgauge/testenv"
)

func TestAReadSurvivesAConnectionThatDiedInThePool(t *testing.T) {
	t.Parallel()
	url := testenv.StartPostgres(t).URL()
	s, err := store.Postgres(func() string { return url })
	require.NoError(t, err)
	defer s.Close()
	admin, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer admin.Close(t.Context())
	for range 2 { // The second has taken a connection from the pool.
		_, err = s.Health(t.Context())
		require.NoError(t, err)
	}
	_, err = admin.Exec(t.Context(), `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`)
	require.NoError(t, err)
	_, err = s.Health(t.Context())
	require.NoError(t, err)
}
