package settings

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/streamgauge/streamgauge/ingest/credentials"
)

// TLS is the files for one link. Its flags take the link's prefix.
type TLS struct {
	CA   string `name:"ca" placeholder:"FILE" help:"The CA that signed the other side's certificate, as PEM."`
	Cert string `placeholder:"FILE" help:"Our certificate, as PEM."`
	Key  string `placeholder:"FILE" help:"Its key, as PEM."`
}

// config is nil if no file is set. It serves a client, or a server that then asks for certificates
// if there is a CA.
func (t TLS) config(link string, files *Files) (credentials.TLS, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	return hold(files, func() (*tls.Config, error) {
		config, expiries, err := t.read("--" + link + "-tls-")
		files.noteExpiries(expiries)
		return config, err
	})
}

func (t TLS) read(prefix string) (*tls.Config, map[string]time.Time, error) {
	config, expiries := &tls.Config{MinVersion: tls.VersionTLS12}, map[string]time.Time{}
	if t.CA != "" {
		text, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, nil, fmt.Errorf("%sca: %w", prefix, err)
		}
		config.RootCAs = x509.NewCertPool()
		config.ClientCAs, config.ClientAuth = config.RootCAs, tls.RequireAndVerifyClientCert
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, nil, fmt.Errorf("%sca %s: holds no PEM certificate", prefix, t.CA)
		}
		// A bundle may keep an old CA beside its successor.
		expiries[prefix+"ca"] = lastExpiry(text)
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, nil, fmt.Errorf("%scert %q with %skey %q: %w", prefix, t.Cert, prefix, t.Key, err)
		}
		config.Certificates, expiries[prefix+"cert"] = []tls.Certificate{pair}, pair.Leaf.NotAfter
	}
	return config, expiries, nil
}

func lastExpiry(bundle []byte) time.Time {
	expiries := []time.Time{{}}
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			expiries = append(expiries, cert.NotAfter)
		}
	}
	return slices.MaxFunc(expiries, time.Time.Compare)
}
