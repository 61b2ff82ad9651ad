package settings

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// TLS is the files for one link. Its flags take the link's prefix.
type TLS struct {
	CA   string `name:"ca" placeholder:"FILE" help:"The CA that signed the other side's certificate, as PEM."`
	Cert string `placeholder:"FILE" help:"Our certificate, as PEM."`
	Key  string `placeholder:"FILE" help:"Its key, as PEM."`
}

// config is nil if no file is set. It serves a client, or a server that then asks for certificates
// if there is a CA.
func (t TLS) config(link string) (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, fmt.Errorf("--%s-tls-ca: %w", link, err)
		}
		config.RootCAs = x509.NewCertPool()
		if config.ClientCAs = config.RootCAs; !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--%s-tls-ca %s: holds no PEM certificate", link, t.CA)
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("--%s-tls-cert %q with --%s-tls-key %q: %w", link, t.Cert, link, t.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
