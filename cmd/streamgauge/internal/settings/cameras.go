package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/rs/zerolog"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameralist"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameras"
	"github.com/streamgauge/streamgauge/ingest/poll"
	"github.com/streamgauge/streamgauge/ingest/probe"
)

// Cameras says what is measured without its help.
type Cameras struct {
	CameraList    string          `name:"cameras" placeholder:"FILE" help:"A CSV list of cameras: deviceNum, and optionally channelNum, name, unitId, url, user and password. SIGHUP reloads it."`
	RTSPTransport probe.Transport `name:"rtsp-transport" default:"auto" enum:"auto,udp,tcp" help:"How a camera's packets come: auto tries udp, and then tcp."`
	CamerasTLSCA  string          `name:"cameras-tls-ca" placeholder:"FILE" help:"The CA that signed the certificates of rtsps cameras and https media servers, as PEM."`

	MediaMTXURL          string `name:"mediamtx-url" placeholder:"URL" help:"Poll this MediaMTX's API, such as http://127.0.0.1:9997."`
	MediaMTXUsername     string `name:"mediamtx-username" placeholder:"NAME" help:"User at --mediamtx-url."`
	MediaMTXPassword     string `name:"mediamtx-password" placeholder:"TEXT" help:"Its password."`
	MediaMTXPasswordFile string `name:"mediamtx-password-file" placeholder:"FILE" help:"A file that holds the password."`

	ZLMediaKitURL        string `name:"zlmediakit-url" placeholder:"URL" help:"Poll this ZLMediaKit's API, such as http://127.0.0.1:80."`
	ZLMediaKitSecret     string `name:"zlmediakit-secret" placeholder:"TEXT" help:"The secret of that API."`
	ZLMediaKitSecretFile string `name:"zlmediakit-secret-file" placeholder:"FILE" help:"A file that holds the secret."`
}

// HasCameras reports whether a list or a media server is set.
func (c Cameras) HasCameras() bool { return c.CameraList+c.MediaMTXURL+c.ZLMediaKitURL != "" }

// ReadList reads --cameras, and is empty without it.
func (c Cameras) ReadList() (list cameralist.List, err error) {
	if strings.Contains(c.CameraList, "://") {
		return list, errors.New("--cameras takes a CSV file, with each address in its url column; `streamgauge probe URL` tries one camera")
	} else if c.CameraList != "" {
		if list, err = cameralist.Read(c.CameraList); err != nil {
			err = fmt.Errorf("--cameras: %w", err)
		}
	}
	return list, err
}

// ReloadList reads --cameras again, if it is set, and hands on a list that is valid.
func (c Cameras) ReloadList(log zerolog.Logger, use func(cameralist.List)) {
	if list, err := c.ReadList(); err != nil {
		log.Error().Err(err).Msg("the camera list was not reloaded; the old one stays in force")
	} else if c.CameraList != "" {
		use(list)
		log.Info().Int("cameras", len(list.Labels)).Msg("reloaded the camera list")
	}
}

// CamerasConfig reads the files that the flags name.
func (c Cameras) CamerasConfig() (cameras.Config, error) {
	config := cameras.Config{Transport: c.RTSPTransport}
	var errs [4]error
	config.List, errs[0] = c.ReadList()
	config.TLS, errs[1] = TLS{CA: c.CamerasTLSCA}.config("cameras")
	config.MediaMTX, errs[2] = mediaServer("mediamtx", c.MediaMTXURL, c.MediaMTXUsername, "password", c.MediaMTXPassword, c.MediaMTXPasswordFile)
	config.ZLMediaKit, errs[3] = mediaServer("zlmediakit", c.ZLMediaKitURL, "", "secret", c.ZLMediaKitSecret, c.ZLMediaKitSecretFile)
	for _, api := range []*poll.API{config.MediaMTX, config.ZLMediaKit} {
		if api != nil {
			api.TLS = config.TLS
		}
	}
	return config, errors.Join(errs[:]...)
}

// mediaServer is nil without an address. The flag of its password is named after the server and the kind.
func mediaServer(server, address, user, kind, password, file string) (*poll.API, error) {
	if address == "" {
		if user+password+file != "" {
			return nil, fmt.Errorf("a login for --%s-url is set, but not that address", server)
		}
		return nil, nil
	}
	u, err := parseURL(server+"-url", address, "http", "https")
	if err != nil {
		return nil, err
	}
	if password, err = ValueOrFile(server+"-"+kind, password, file); err != nil {
		return nil, err
	}
	// An address that was copied from the server's manual names one call of its API.
	path, _, _ := strings.Cut(u.Path+"/", "/v3/")
	path, _, _ = strings.Cut(path, "/index/api/")
	inURL, _ := u.User.Password()
	return &poll.API{
		URL: url.URL{Scheme: u.Scheme, Host: u.Host, Path: path}, User: cmp.Or(user, u.User.Username()), Password: cmp.Or(password, inURL, u.Query().Get(kind)),
	}, nil
}
