package testenv

import "github.com/streamgauge/streamgauge/testenv/camera"

// StartCamera starts a scripted camera, which ends with the test.
func StartCamera(t TB, cfg camera.Config) *camera.Server {
	t.Helper()
	server, err := camera.Start(cfg)
	Must(t, err)
	t.Cleanup(server.Close)
	return server
}
