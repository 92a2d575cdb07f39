package sequence

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

// kill stands for the death of the process: the server turns away that request and all later ones of the run.
const kill = tap.Refuse

const (
	vmKind = "VirtualMachine"
	// The limits of an operation and of a run, in request timeouts.
	operationLimit, runLimit = 15, 25
)

var faults = []tap.Fault{
	tap.Busy, tap.BusyAfter, tap.BadGateway, tap.BadGatewayAfter, tap.ResetConnection, tap.LoseReply, tap.Hang, tap.HangAfter, kill, kill, kill,
}

func faultName(fault tap.Fault) string {
	if fault == kill {
		return "kill"
	}
	return fault.String()
}

// apply is one run of invctl apply, and what the server saw of it.
type apply struct {
	fault tap.Fault
	// The fault strikes after that many writes, at the next write or after that many reads more.
	writesLeft, readsLeft int
	atWrite               bool

	plan *engine.Plan // nil if there is none
	err  error

	mu      sync.Mutex
	server  Server
	die     func()
	armed   bool
	struck  bool
	writes  int
	calls   []string // the writes, and the request that was struck
	running map[string][]string
	looks   []map[string][]string // each value that running has had
	stops   map[string]int
	shared  map[string]bool // addresses that two running VMs have had
	slowest time.Duration   // of the requests that no fault held up
}

func (a *apply) intercept(call tap.Call) tap.Fault {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.struck && a.fault == kill {
		return kill
	}
	fault, text := tap.None, strings.Join(strings.Fields(call.Method+" "+call.Target+" "+call.Detail), " ")
	if a.due(call) {
		a.struck, fault = true, a.fault
		text += " <- " + strings.ToUpper(faultName(fault))
	}
	if fault == kill {
		a.die()
	}
	if call.Write {
		a.writes++
		a.watchVMs()
	}
	if call.Write || fault != tap.None {
		a.calls = append(a.calls, text)
	}
	return fault
}

func (a *apply) due(call tap.Call) bool {
	switch {
	case !a.armed || a.struck:
		return false
	case call.Write:
		a.writesLeft--
		return a.atWrite && a.writesLeft < 0
	case a.atWrite || a.writesLeft > 0:
		return false
	}
	a.readsLeft--
	return a.readsLeft < 0
}

// watchVMs notes the stops and shared addresses since the last look. Each start takes a write, so it misses no stop.
func (a *apply) watchVMs() {
	running := a.server.Running()
	for id := range a.running {
		if _, runs := running[id]; !runs {
			a.stops[id]++
		}
	}
	a.running, a.looks = running, append(a.looks, running)
	holders := map[string]string{}
	for id, addresses := range running {
		for _, address := range addresses {
			if holder, held := holders[address]; held && holder != id {
				a.shared[address] = true
			}
			holders[address] = id
		}
	}
}

// judgeVMs checks what the VMs went through during the run.
func (a *apply) judgeVMs(v *verdicts, before, after *state, frozen []string) {
	for _, address := range slices.Sorted(maps.Keys(a.shared)) {
		v.add("address", "two running VMs had %s", address)
	}
	for id, stops := range a.stops {
		announced := 0
		if was := before.byRef[Ref(vmKind, id)]; was == nil || !was.running() {
			announced++ // it had to run on its way to another state
		}
		if is := after.byRef[Ref(vmKind, id)]; is != nil && slices.Contains(frozen, is.facts[powerPath]) {
			announced++
		}
		for i := 0; a.plan != nil && i < len(a.plan.Operations); i++ {
			if op := a.plan.Operations[i]; op.Kind == vmKind && op.LiveID == id && op.Effect != spec.Live {
				announced++
			}
		}
		if stops > announced {
			v.add("stops", "the VM with id %s was stopped %d times, by %d operations that may stop it", id, stops, announced)
		}
	}
}

// judgeOutages checks that no more VMs were down together than may be, of those that ran at the first look and the last.
func (a *apply) judgeOutages(v *verdicts, most int) {
	for _, look := range a.looks {
		var down []string
		for id := range a.looks[0] {
			if _, runs := look[id]; !runs && a.running[id] != nil {
				down = append(down, id)
			}
		}
		if len(down) > most {
			v.add("outages", "the VMs with the ids %s were down together", strings.Join(down, ", "))
			return
		}
	}
}

// aim chooses the request for the fault, among about as many as the plan will take.
func (a *apply) aim(dice Dice) {
	writes := 0
	for _, op := range a.plan.Operations {
		switch {
		case op.Effect == spec.Restart:
			writes += 5
		case op.Action == engine.Create:
			writes += 2
		default:
			writes++
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.armed, a.atWrite, a.writesLeft, a.readsLeft = true, dice.Chance(60), dice.IntN(max(writes, 1)), dice.IntN(4)
}

// apply plans and applies the documents, with a fault or tap.None.
func (s *story) apply(options engine.Options, fault tap.Fault) *apply {
	a := &apply{fault: fault, server: s.server, running: s.server.Running(), stops: map[string]int{}, shared: map[string]bool{}}
	dice := s.fork()
	if fault != tap.None && dice.Chance(10) { // while it logs in or plans
		a.armed, a.readsLeft = true, dice.IntN(8)
	}
	var timeout time.Duration
	if fault == tap.Hang || fault == tap.HangAfter {
		timeout = s.requestTimeout
	}
	late, start := fault != tap.None && !a.armed, time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stop := make(chan struct{})
	a.die = func() {
		close(stop)
		// Requests that are on their way get their refusal first, or they could arrive during the next run.
		time.AfterFunc(s.requestTimeout, cancel)
	}
	s.server.Intercept(a.intercept)
	a.err = s.session(ctx, options, timeout, a.log, func(ctx context.Context, session *engine.Session, plan *engine.Plan) error {
		if a.plan = plan; late {
			a.aim(dice)
		}
		_, err := session.Apply(ctx, plan, engine.ApplyOptions{
			Consent: engine.Consent{Restart: []string{"*"}, DataLoss: []string{"*"}, MaxDelete: 1 << 30},
			Stop:    stop,
			// One operation at a time makes a seed repeat exactly.
			Parallelism: pick(dice, []int{1, 1, 10}), Patience: s.requestTimeout / 4, Timeout: operationLimit * s.requestTimeout,
		})
		return err
	})
	s.server.Intercept(nil)
	s.look()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watchVMs()
	nearTimeout := (timeout > 0 || fault == kill) && a.slowest > s.requestTimeout/2
	nearLimit := time.Since(start) > operationLimit*s.requestTimeout && a.slowest > s.requestTimeout/8
	s.overloaded = s.overloaded || nearTimeout || nearLimit
	return a
}

func (a *apply) log(_ string, request backends.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !request.Failed || !a.struck {
		a.slowest = max(a.slowest, request.Duration)
	}
}

// session logs in and plans, as each run of invctl does.
func (s *story) session(ctx context.Context, options engine.Options, timeout time.Duration, log func(string, backends.Request),
	use func(context.Context, *engine.Session, *engine.Plan) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, runLimit*s.requestTimeout)
	defer cancel()
	defer func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.verdicts.add("ends", "the run was still going after %s", runLimit*s.requestTimeout)
		}
	}()
	schemas, env := []*spec.Schema{s.schema}, s.server.Env()
	getenv := func(name string) string { return env[name] }
	files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(s.docs.yaml(s.schema, s.platform.Site)), StdinName: "sequence.yaml"}, schemas)
	if err != nil {
		return err
	}
	if err := files.ReadSecrets(getenv); err != nil {
		return err
	}
	if err := engine.Validate(files, schemas, options); err != nil {
		return err
	}
	session, err := engine.Open(ctx, files.Sites, engine.Environment{
		Backends: []backends.Backend{s.platform.Backend}, Getenv: getenv, Log: log, RequestTimeout: timeout,
	})
	if err != nil {
		return err
	}
	defer func() { _ = session.Close(ctx) }() // a failed logout does not change the exit status
	snapshot, err := session.Read(ctx, files, options)
	if err != nil {
		return err
	}
	plan, err := engine.NewPlan(files, snapshot, options)
	if err != nil {
		return err
	}
	return use(ctx, session, plan)
}
