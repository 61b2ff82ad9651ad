package settings

// HTTP is the status page, the API and the metrics.
type HTTP struct {
	HTTPListen    string `name:"http-listen" default:"127.0.0.1:9480" help:"Address of the status page, the API and /metrics."`
	HTTPToken     string `name:"http-token" placeholder:"TEXT" help:"Asked for on all but /healthz and /readyz, as a bearer token or a password. Needed off loopback."`
	HTTPTokenFile string `name:"http-token-file" placeholder:"FILE" help:"A file that holds the token."`
}

// Token is empty if none is set.
func (h HTTP) Token() (string, error) { return secret("http-token", h.HTTPToken, h.HTTPTokenFile) }
