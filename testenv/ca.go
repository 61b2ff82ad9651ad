package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// CA is a private certificate authority.
type CA struct {
	// File is its certificate, as PEM.
	File string

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Cert is a certificate and its key, as PEM files.
type Cert struct{ CertFile, KeyFile string }

// NewCA makes an authority.
func NewCA(t TB) *CA {
	t.Helper()
	ca := &CA{key: newKey(t), cert: template("streamgauge test CA")}
	ca.cert.IsCA, ca.cert.BasicConstraintsValid, ca.cert.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, ca.cert, ca.cert, &ca.key.PublicKey, ca.key)
	Must(t, err)
	ca.cert, err = x509.ParseCertificate(der)
	Must(t, err)
	ca.File = writePEM(t, "CERTIFICATE", der)
	return ca
}

// Issue makes a certificate that serves a client, or a server on loopback.
func (ca *CA) Issue(t TB, commonName string) Cert {
	t.Helper()
	return ca.IssueUntil(t, commonName, ca.cert.NotAfter)
}

// IssueUntil is Issue for one that expires at a given time.
func (ca *CA) IssueUntil(t TB, commonName string, expiry time.Time) Cert {
	t.Helper()
	key, cert := newKey(t), template(commonName)
	cert.NotAfter = expiry
	cert.KeyUsage = x509.KeyUsageDigitalSignature
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	cert.DNSNames, cert.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1)}
	der, err := x509.CreateCertificate(rand.Reader, cert, ca.cert, &key.PublicKey, ca.key)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	return Cert{CertFile: writePEM(t, "CERTIFICATE", der), KeyFile: writePEM(t, "PRIVATE KEY", keyDER)}
}

func template(commonName string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: commonName},
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().AddDate(1, 0, 0),
	}
}

func newKey(t TB) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	return key
}

func writePEM(t TB, kind string, der []byte) string {
	file := filepath.Join(t.TempDir(), "file.pem")
	Must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return file
}
