package ownnats

import (
	"crypto/subtle"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamgauge/streamgauge/window/telemetry"
)

// accountName keeps a site's name out of subjects.
func accountName(site string) string { return "site-" + telemetry.Digest([]byte(site)) }

func (in *instance) account(site string) *server.Account {
	account, _ := in.LookupOrRegisterAccount(accountName(site))
	return account
}

// Check decides who may connect, and to which account.
func (in *instance) Check(client server.ClientAuthentication) bool {
	cfg, given := &in.owner.cfg, client.GetOpts()
	if subtle.ConstantTimeCompare([]byte(given.Token), []byte(in.owner.token)) == 1 {
		if given.Username != "" { // It is that site's gate.
			client.RegisterUser(&server.User{Account: in.account(given.Username)})
		}
		return true
	}
	logins, err := cfg.Logins()
	if given.Username+given.Password+given.Token == "" {
		// It goes by the address that is bound, since a proxy makes any caller seem local. Sites come in by the
		// WebSocket, so a proxy may well be in front of that.
		if found, _ := in.Connz(&server.ConnzOptions{CID: client.GetID()}); found != nil && len(found.Conns) == 1 && found.Conns[0].Type == "nats" {
			return cfg.Listen.IP.IsLoopback()
		}
		return cfg.WebSocket.IP.IsLoopback() && logins == nil && err == nil
	}
	login, known := logins[given.Username]
	if !known || !login.HasPassword([]byte(given.Password)) {
		return false
	}
	if err := in.openGate(login); err != nil {
		cfg.Log.Warn().Err(err).Str("site", login.Name).Msg("cannot let a site in")
		return false
	}
	client.RegisterUser(&server.User{Account: in.account(login.Name), Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Allow: cfg.Subjects}, Subscribe: &server.SubjectPermission{Allow: []string{nats.InboxPrefix + ">"}},
	}})
	return true
}

// revoke disconnects the sites whose login has gone or changed. While the logins cannot be read, those that are in stay.
func (in *instance) revoke() {
	logins, err := in.owner.cfg.Logins()
	if err != nil {
		return
	}
	in.gates.mu.Lock()
	defer in.gates.mu.Unlock()
	for site, g := range in.gates.open {
		if logins[site].Hash != g.login.Hash {
			in.closeGate(g)
		}
	}
}

// closeGate needs the gates' lock.
func (in *instance) closeGate(g *gate) {
	g.close()
	delete(in.gates.open, g.login.Name)
	if found, err := in.Connz(&server.ConnzOptions{Account: accountName(g.login.Name), Limit: server.DEFAULT_MAX_CONNECTIONS}); err == nil {
		for _, conn := range found.Conns {
			_ = in.DisconnectClientByID(conn.Cid) // It may have gone by itself.
		}
	}
}
