package ownnats

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamgauge/streamgauge/ingest/credentials"
	"github.com/streamgauge/streamgauge/window/telemetry"
)

// gate carries a site's messages from its account to the stream's, and the stream's answers back. It keeps
// nothing, so only the stream confirms. Permissions alone cannot do this: the site is named in the body.
type gate struct {
	login        credentials.Device
	site, centre *nats.Conn
	// inbox goes before the site's own reply subjects.
	inbox string
}

type gates struct {
	mu   sync.Mutex
	open map[string]*gate
}

func (all *gates) closeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, g := range all.open {
		g.close()
	}
}

func (g *gate) close() {
	g.site.Close()
	g.centre.Close()
}

func (in *instance) openGate(login credentials.Device) error {
	in.gates.mu.Lock()
	defer in.gates.mu.Unlock()
	if g := in.gates.open[login.Name]; g != nil && g.login.Hash == login.Hash {
		return nil
	} else if g != nil {
		in.closeGate(g)
	}
	connect := func(user string) (*nats.Conn, error) {
		o := in.owner.ClientOptions()
		o.InProcessServer, o.User, o.MaxReconnect = in.Server, user, -1
		o.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
			in.owner.cfg.Log.Warn().Err(err).Str("site", login.Name).Msg("a site's messages were not passed on; it will send them again")
		}
		return o.Connect()
	}
	g := &gate{login: login, inbox: nats.NewInbox() + "."}
	var badSite, badCentre error
	g.site, badSite = connect(login.Name)
	g.centre, badCentre = connect("")
	err := errors.Join(badSite, badCentre)
	if err == nil {
		err = g.subscribe(in.owner.cfg.Subjects)
	}
	if err != nil {
		g.close()
		return err
	}
	if in.gates.open == nil {
		in.gates.open = map[string]*gate{}
	}
	in.gates.open[login.Name] = g
	return nil
}

func (g *gate) subscribe(subjects []string) error {
	_, err := g.centre.Subscribe(g.inbox+">", g.answer)
	for _, subject := range subjects {
		_, refused := g.site.Subscribe(subject, g.pass)
		err = errors.Join(err, refused)
	}
	return errors.Join(err, g.centre.Flush(), g.site.Flush())
}

// maxReply is in bytes, and several times a gateway's.
const maxReply = 256

// pass drops any other header, since some command the stream. A message that fails here gets no answer, and is sent again.
func (g *gate) pass(m *nats.Msg) {
	passed := nats.Msg{Subject: m.Subject, Data: asSite(m.Data, g.login.Name), Header: nats.Header{}}
	if id := m.Header.Get(jetstream.MsgIDHeader); id != "" {
		// Ids can be foreseen, and one site must not make another's message pass for a repeat.
		passed.Header.Set(jetstream.MsgIDHeader, telemetry.Escape(g.login.Name)+"/"+id)
	}
	if expected := m.Header.Get(jetstream.ExpectedStreamHeader); expected != "" {
		passed.Header.Set(jetstream.ExpectedStreamHeader, expected)
	}
	if strings.HasPrefix(m.Reply, nats.InboxPrefix) && len(m.Reply) <= maxReply {
		passed.Reply = g.inbox + m.Reply
	}
	_ = g.centre.PublishMsg(&passed)
}

func (g *gate) answer(m *nats.Msg) {
	if m.Header.Get("Status") != "" {
		m.Data = []byte(`{"error":{"code":503,"err_code":10059,"description":"the centre's stream is not there"}}`)
	}
	_ = g.site.Publish(strings.TrimPrefix(m.Subject, g.inbox), m.Data) // Without it, the message is sent again.
}

// asSite puts the login's site in a message that names another. Refusing it would strand the backlog that a gateway
// made before it was given its settings. One that cannot be read goes on as it is, and is set aside.
func asSite(data []byte, site string) []byte {
	r, err := telemetry.ParseRecord(data)
	if err != nil || r.Site == site {
		return data
	}
	// What was read from JSON can be written as JSON.
	if r.Site = site; !r.IsEvent() {
		data, _ = json.Marshal(r.Result)
		return data
	}
	event := telemetry.Event{
		ID: r.ID, Type: r.Type, Site: site, Time: r.Time, DeviceNum: r.DeviceNum, ChannelNum: r.ChannelNum, LastSeen: r.LastSeen,
		Label: telemetry.Label{Name: r.Name, UnitID: r.UnitID},
	}
	if r.Type == telemetry.EventHeartbeat {
		event.Heartbeat = &r.Heartbeat
	}
	data, _ = json.Marshal(event)
	return data
}
