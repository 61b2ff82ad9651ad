package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameralist"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/cameras"
	"github.com/streamgauge/streamgauge/ingest/credentials"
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

// CamerasConfig reads the files that the flags name.
func (c Cameras) CamerasConfig(files *Files) (cameras.Config, error) {
	config := cameras.Config{Transport: c.RTSPTransport}
	var errs [4]error
	config.List, errs[0] = c.ReadList()
	config.TLS, errs[1] = TLS{CA: c.CamerasTLSCA}.config("cameras", files)
	config.MediaMTX, errs[2] = mediaServer(files, "mediamtx", c.MediaMTXURL, c.MediaMTXUsername, "password", c.MediaMTXPassword, c.MediaMTXPasswordFile)
	config.ZLMediaKit, errs[3] = mediaServer(files, "zlmediakit", c.ZLMediaKitURL, "", "secret", c.ZLMediaKitSecret, c.ZLMediaKitSecretFile)
	for _, api := range []*poll.API{config.MediaMTX, config.ZLMediaKit} {
		if api != nil {
			api.TLS = config.TLS
		}
	}
	return config, errors.Join(errs[:]...)
}

// mediaServer is nil without an address. The flag of its password is named after the server and the kind.
func mediaServer(files *Files, server, address, user, kind, password, file string) (*poll.API, error) {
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
	given, err := secret(files, server+"-"+kind, password, file)
	if err != nil {
		return nil, err
	}
	// An address that was copied from the server's manual names one call of its API.
	path, _, _ := strings.Cut(u.Path+"/", "/v3/")
	path, _, _ = strings.Cut(path, "/index/api/")
	inURL, _ := u.User.Password()
	return &poll.API{
		URL: url.URL{Scheme: u.Scheme, Host: u.Host, Path: path}, User: cmp.Or(user, u.User.Username()),
		Password: cmp.Or(given, credentials.Hold(cmp.Or(inURL, u.Query().Get(kind)))),
	}, nil
}
