package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/scrape"
	"github.com/streamgauge/streamgauge/cmd/streamgauge/internal/settings"
)

// expiryNotice is how long before its end a certificate gets a note.
const expiryNotice = 30 * 24 * time.Hour

// OfFiles returns what a gateway or a centre should say of its certificates, and of its latest reload.
func OfFiles(state settings.FileState) (problems, notes []Finding) {
	const renew = "Put a new one in that file, and send SIGHUP (`systemctl reload`). Connections that are open stay so."
	for _, flag := range slices.Sorted(maps.Keys(state.Expiries)) {
		switch at := state.Expiries[flag]; {
		case time.Until(at) <= 0:
			problems = append(problems, Finding{fmt.Sprintf("The certificate in %s expired at %s, so new connections fail.", flag, utc(at)), renew})
		case time.Until(at) <= expiryNotice:
			notes = append(notes, Finding{fmt.Sprintf("The certificate in %s expires at %s.", flag, utc(at)), renew})
		}
	}
	if state.Unread != nil {
		notes = append(notes, Finding{
			fmt.Sprintf("The latest reload failed, and what was read before stays in force: %s.", strings.ReplaceAll(state.Unread.Error(), "\n", "; ")),
			"Fix that, and send SIGHUP again. Until then a restart would fail.",
		})
	}
	return problems, notes
}

func (o observation) checkCertificates(f *findings) {
	problems, _ := OfFiles(o.files)
	*f = append(*f, problems...)
}

// CollectExpiries sends when each certificate expires.
func CollectExpiries(s scrape.Scrape, state settings.FileState) {
	send := s.Family(scrape.Gauge, "streamgauge_certificate_expiry_timestamp_seconds", "When the certificate in use expires, by the setting that names its file.", "setting")
	for flag, at := range state.Expiries {
		send(float64(at.Unix()), strings.TrimPrefix(flag, "--"))
	}
}
