//go:build deploy

package deploy_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/streamgauge/streamgauge/testenv"
	"github.com/streamgauge/streamgauge/testenv/rig"
)

// hideZones covers each folder where Go looks for zone files, for this command alone.
const hideZones = `
for dir in /usr/share/zoneinfo /usr/share/lib/zoneinfo /usr/lib/locale/TZ /etc/zoneinfo; do
	[ ! -d $dir ] || mount -t tmpfs none $dir || exit
done
exec "$@"`

func TestTimeZonesWorkWithNoZoneData(t *testing.T) {
	t.Parallel()
	binary := rig.Build(t)
	for _, zone := range []string{"STREAMGAUGE_TIMEZONE=Asia/Shanghai", "TZ=Asia/Shanghai"} {
		check := exec.Command(testenv.Program(t, "unshare"), "--map-root-user", "--mount", "sh", "-c", hideZones, "sh",
			binary, "check", "--sample", "-", "--topic", "quality/cam1/1")
		// Go's own copy of the zones is in GOROOT.
		check.Env = []string{zone, "GOROOT=" + t.TempDir(), "PATH=/usr/bin:/bin"}
		check.Stdin = strings.NewReader(`{"lostRate":1,"timestamp":"2024-03-02 08:00:00"}`)
		output, err := check.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "2024-03-02T08:00:00.000+08:00", zone)
	}
}
