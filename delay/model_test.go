package delay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const modelLease = 10 * time.Second

type modelJob struct {
	state      State
	payload    string
	added, due time.Time
	attempts   int
	holder     *modelClaim
}

type modelClaim struct {
	claim
	deadline time.Time
	overdue  bool
	crashed  bool
}

// model is what the queue should hold, kept beside a real one whose clock it moves.
type model struct {
	*fixture
	rand   *rand.Rand
	now    time.Time
	limit  int
	jobs   map[string]*modelJob
	claims []*modelClaim // also the stale ones, which keep trying
}

// Every step checks the queue against the model: no job is lost or changed, none is handed out
// early or while another lease on it is live, and a stale holder can do nothing.
func TestAgainstAModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{fixture: newFixture(t), rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, limit: int(seed % 3), jobs: map[string]*modelJob{}}
			m.setClock(m.now)
			steps := []func(){m.addJob, m.addJob, m.cancel, m.reschedule, m.requeue, m.claimJobs, m.claimJobs, m.settleJobs, m.settleJobs, m.renewLease, m.crash, m.passTime}
			for range 800 {
				pick(m, steps...)()
				m.check()
			}
			m.drain()
		})
	}
}

func pick[T any](m *model, from ...T) T { return from[m.rand.IntN(len(from))] }

func (m *model) someID() string { return fmt.Sprint(m.rand.IntN(16)) }

func (m *model) someDelay() time.Duration {
	return pick(m, 0, 0, time.Millisecond, time.Second, 9*time.Second, 30*time.Second)
}

func (m *model) is(id string, state State) bool {
	return m.jobs[id] != nil && m.jobs[id].state == state
}

// maybeTwice repeats a call at random, as go-redis does when a reply is lost.
func (m *model) maybeTwice(call func()) {
	for range pick(m, 1, 1, 2) {
		call()
	}
}

func (m *model) passTime() {
	m.now = m.now.Add(pick(m, time.Millisecond, 999*time.Millisecond, 2*time.Second, modelLease))
	m.setClock(m.now)
}

func (m *model) addJob() {
	job := Job{ID: m.someID(), Payload: []byte(pick(m, "a", "b", "")), Delay: m.someDelay()}
	m.maybeTwice(func() { m.add(job) })
	if m.jobs[job.ID] == nil {
		m.jobs[job.ID] = &modelJob{state: Waiting, payload: string(job.Payload), added: m.now, due: m.now.Add(job.Delay)}
	}
}

func (m *model) cancel() {
	id := m.someID()
	wasWaiting, err := m.q.Cancel(m.ctx, id)
	require.NoError(m.t, err)
	require.Equal(m.t, m.is(id, Waiting), wasWaiting)
	if wasWaiting {
		delete(m.jobs, id)
	}
}

func (m *model) reschedule() {
	job := Job{ID: m.someID(), At: m.now.Add(m.someDelay())}
	wasWaiting, err := m.q.Reschedule(m.ctx, job)
	require.NoError(m.t, err)
	require.Equal(m.t, m.is(job.ID, Waiting), wasWaiting)
	if wasWaiting {
		m.jobs[job.ID].due = job.At
	}
}

func (m *model) requeue() {
	id := m.someID()
	wasParked, err := m.q.Requeue(m.ctx, id)
	require.NoError(m.t, err)
	require.Equal(m.t, m.is(id, Parked), wasParked)
	if job := m.jobs[id]; wasParked {
		job.state, job.due, job.attempts = Waiting, m.now, 0
	}
}

func (m *model) held(c *modelClaim) (jobs []*modelJob) {
	for _, job := range m.jobs {
		if job.holder == c {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (m *model) live() []*modelClaim {
	return slices.DeleteFunc(slices.Clone(m.claims), func(c *modelClaim) bool { return len(m.held(c)) == 0 })
}

func (m *model) lapseLeases() {
	for _, c := range m.live() {
		switch {
		case c.deadline.After(m.now):
		case !c.overdue:
			c.overdue, c.deadline = true, m.now.Add(modelLease/5)
		default:
			for _, job := range m.held(c) {
				job.state, job.holder = Waiting, nil
				if job.attempts++; m.limit > 0 && job.attempts >= m.limit {
					job.state = Parked
				}
			}
		}
	}
}

func (m *model) claimJobs() {
	most := pick(m, 1, 2, 5)
	// One claim looks at four lapsed leases at most, so the model keeps to four.
	if len(m.live()) == 4 {
		most = 0
		require.NoError(m.t, m.q.Pause(m.ctx))
		defer func() { require.NoError(m.t, m.q.Resume(m.ctx)) }()
	}
	m.lapseLeases()
	due := int(m.wantStats().Due)
	r := claimRequest{token: newToken(modelLease), most: max(most, 1), started: most, maxAttempts: m.limit}
	c := &modelClaim{claim: m.claimAs(r), deadline: m.now.Add(modelLease)}
	m.maybeTwice(func() { require.Equal(m.t, c.jobs, m.claimAs(r).jobs) })
	require.Len(m.t, c.jobs, min(most, due))
	for _, got := range c.jobs {
		require.True(m.t, m.is(got.ID, Waiting), "job %s has two holders", got.ID)
		job := m.jobs[got.ID]
		require.False(m.t, job.due.After(m.now), "job %s ran early", got.ID)
		job.state, job.holder = Running, c
	}
	if len(c.jobs) > 0 {
		m.claims = append(m.claims, c)
	}
}

// someHolder returns a recent claim whose worker has not crashed, or nil.
func (m *model) someHolder() *modelClaim {
	if len(m.claims) == 0 {
		return nil
	}
	if c := pick(m, m.claims[max(len(m.claims)-5, 0):]...); !c.crashed {
		return c
	}
	return nil
}

func (m *model) crash() {
	if c := m.someHolder(); c != nil {
		c.crashed = true
	}
}

func (m *model) renewLease() {
	if c := m.someHolder(); c != nil {
		held, err := m.q.renew(m.ctx, c.claim)
		require.NoError(m.t, err)
		require.Equal(m.t, len(m.held(c)) > 0, held)
		c.deadline, c.overdue = m.now.Add(modelLease), false
	}
}

func (m *model) settleJobs() {
	c := m.someHolder()
	if c == nil {
		return
	}
	var outcomes []outcome
	for _, slot := range m.rand.Perm(len(c.jobs))[:1+m.rand.IntN(len(c.jobs))] {
		outcomes = append(outcomes, outcome{slot: slot, verdict: pick(m, succeeded, succeeded, givenBack, putOff, failed, givenUp), wait: m.someDelay()})
	}
	m.maybeTwice(func() {
		held, err := m.q.settle(m.ctx, c.claim, outcomes)
		require.NoError(m.t, err)
		require.Equal(m.t, len(m.held(c)) > 0, held)
		for _, o := range outcomes {
			if id := c.jobs[o.slot].ID; m.jobs[id] != nil && m.jobs[id].holder == c {
				m.apply(id, o)
			}
		}
	})
	c.deadline, c.overdue = m.now.Add(modelLease), false
}

func (m *model) apply(id string, o outcome) {
	job := m.jobs[id]
	job.state, job.holder = Waiting, nil
	switch o.verdict {
	case succeeded:
		delete(m.jobs, id)
	case putOff:
		job.due = m.now.Add(o.wait)
	case failed:
		job.due, job.attempts = m.now.Add(o.wait), job.attempts+1
	case givenUp:
		job.state, job.attempts = Parked, job.attempts+1
	}
}

func (m *model) wantStats() (s Stats) {
	for _, job := range m.jobs {
		switch job.state {
		case Parked:
			s.Parked++
			continue
		case Running:
			s.Running++
		case Waiting:
			s.Waiting++
			if !job.due.After(m.now) {
				s.Due++
			}
		}
		s.Oldest = max(s.Oldest, m.now.Sub(job.added))
	}
	return s
}

func (m *model) check() {
	want, got := m.wantStats(), m.stats()
	require.InDelta(m.t, want.Oldest, got.Oldest, float64(time.Second-1))
	want.Oldest = got.Oldest
	require.Equal(m.t, want, got)

	found := map[string]*modelJob{}
	for _, state := range []State{Waiting, Running, Parked} {
		jobs, err := m.q.List(m.ctx, state, 0, 100)
		require.NoError(m.t, err)
		for _, job := range jobs {
			require.Contains(m.t, m.jobs, job.ID)
			found[job.ID] = &modelJob{state, string(job.Payload), job.Added, job.At, job.Attempts, m.jobs[job.ID].holder}
		}
	}
	require.Equal(m.t, m.jobs, found)
}

// drain shows that every job can still be run, whoever crashed, and that nothing is left behind.
func (m *model) drain() {
	for range 3 {
		m.now = m.now.Add(time.Minute)
		m.setClock(m.now)
		_, err := m.q.RequeueAll(m.ctx)
		require.NoError(m.t, err)
		c := m.claim(100)
		m.settle(c, outcome{verdict: succeeded})
		for _, job := range c.jobs {
			require.Contains(m.t, m.jobs, job.ID)
			delete(m.jobs, job.ID)
		}
	}
	require.Empty(m.t, m.jobs)
	require.Empty(m.t, m.keys())
}
