package opennebula

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	scheduleField  = "scheduledActions"
	scheduleVector = "SCHED_ACTION"
	timeOfDay      = "15:04"
)

// The values of REPEAT and END_TYPE that a calendar does not have.
const (
	repeatHourly = "3"
	endsNever    = "0"
	endsOnDate   = "2"
)

// calendar is a way to repeat on some days. Its place in calendars is its value of REPEAT.
type calendar struct {
	field       string
	first, last int64
	day         func(time.Time) int
}

var calendars = []calendar{
	{"weekdays", 0, 6, func(t time.Time) int { return int(t.Weekday()) }},
	{"monthDays", 1, 31, time.Time.Day},
	{"yearDays", 0, 365, func(t time.Time) int { return t.YearDay() - 1 }},
}

var delayPattern = regexp.MustCompile(`^\+\d+$`)

func scheduleFields() []spec.Field {
	days := func(name, doc string) spec.Field {
		return spec.Field{Name: name, Type: spec.List, Of: spec.Int, Doc: doc}
	}
	return []spec.Field{
		{Name: "action", Flags: spec.Required, Doc: "What OpenNebula does, such as backup, snapshot-create, poweroff or resume."},
		{Name: "args", Normalize: normalizeText, Doc: "Its arguments, separated by commas: for backup, the datastore's ID."},
		{Name: "at", Doc: `When: "02:30" in UTC for one that repeats on some days, or else a time such as 2030-01-31T18:00:00Z. ` +
			`A template can also say "+3600", in seconds after the VM is made.`},
		days("weekdays", "Repeat on these days of the week; 0 is Sunday."),
		days("monthDays", "Repeat on these days of the month."),
		days("yearDays", "Repeat on these days of the year, counted from 0."),
		{Name: "everyHours", Type: spec.Int, Doc: "Repeat at this interval, counted from when it is added."},
		{Name: "until", Doc: "The time after which it repeats no more."},
	}
}

var scheduledVerbs = strings.Fields(`backup disk-snapshot-create disk-snapshot-delete disk-snapshot-revert hold poweroff poweroff-hard reboot reboot-hard
	release resume snapshot-create snapshot-delete snapshot-revert stop suspend terminate terminate-hard undeploy undeploy-hard`)

// normalizeAction gives times and days one spelling. Live actions pass through it too, so what it cannot read is left to actionFault.
func normalizeAction(value any) (any, error) {
	action := overlaid(record(value))
	for _, field := range []string{"at", "until"} {
		if at, err := time.Parse(time.RFC3339, action.Text(field)); err == nil {
			action[field] = at.UTC().Format(time.RFC3339)
		} else if at, err := time.Parse(timeOfDay, action.Text(field)); err == nil {
			action[field] = at.Format(timeOfDay)
		}
	}
	for _, c := range calendars {
		if days := slices.Clone(action.List(c.field)); len(days) > 0 {
			slices.SortFunc(days, func(a, b any) int { return int(number(format(a)) - number(format(b))) })
			action[c.field] = slices.Compact(days)
		}
	}
	return action, nil
}

// actionFault says what is wrong with an action that is to be added.
func actionFault(action spec.Values, onVM bool) error {
	at, repeats := action.Text("at"), 0
	for _, c := range calendars {
		for _, day := range action.List(c.field) {
			if n := number(format(day)); n < c.first || n > c.last {
				return fmt.Errorf("%s go from %d to %d", c.field, c.first, c.last)
			}
		}
		if action.Has(c.field) && len(action.List(c.field)) == 0 {
			return fmt.Errorf("%s is empty", c.field)
		}
		repeats += min(1, len(action.List(c.field)))
	}
	once, badTime := time.Parse(time.RFC3339, at)
	_, badTimeOfDay := time.Parse(timeOfDay, at)
	_, badEnd := time.Parse(time.RFC3339, action.Text("until"))
	switch hours, hourly := action["everyHours"].(int64); {
	case !slices.Contains(scheduledVerbs, action.Text("action")):
		return fmt.Errorf("the action must be one of %s", strings.Join(scheduledVerbs, ", "))
	case repeats > 1, hourly && (repeats > 0 || at != ""):
		return errors.New("state one of weekdays, monthDays, yearDays and everyHours, and no at with everyHours")
	case action.Has("until") && badEnd != nil:
		return errors.New("until must be a time such as 2030-01-31T18:00:00Z")
	case hourly && (hours < 1 || hours > 167):
		return errors.New("everyHours goes from 1 to 167")
	case repeats == 1 && badTimeOfDay != nil:
		return errors.New(`at must be a time of day such as "02:30"`)
	case hourly, repeats == 1, !onVM && delayPattern.MatchString(at):
	case badTime != nil:
		return errors.New("at must be a time such as 2030-01-31T18:00:00Z")
	case onVM && once.Before(time.Now()):
		return fmt.Errorf("%s has passed, so OpenNebula would do it at once: remove it", at)
	}
	return nil
}

func checkActions(p spec.Proposal, onVM bool) (f findings) {
	for _, action := range p.Stated.Records(scheduleField) {
		if err := actionFault(action, onVM); err != nil && p.Changes(scheduleField) && !hasAction(p.Live.Records(scheduleField), action) {
			f.add(scheduleField, "%s: %v", action.Text("action"), err)
		}
	}
	return f
}

func hasAction(actions []spec.Values, wanted spec.Values) bool {
	return slices.ContainsFunc(actions, func(action spec.Values) bool { return reflect.DeepEqual(action, wanted) })
}

// readAction keeps only the time of day of an action that repeats, since oned moves its TIME on at each run.
func readAction(vector *node) spec.Values {
	instant := func(key string) time.Time { return time.Unix(number(vector.get(key)), 0).UTC() }
	action := spec.Values{"action": vector.get("ACTION"), "at": instant("TIME").Format(time.RFC3339)}
	if args := vector.get("ARGS"); args != "" {
		action["args"] = args
	}
	if vector.get("END_TYPE") == endsOnDate {
		action["until"] = instant("END_VALUE").Format(time.RFC3339)
	}
	for i, c := range calendars {
		if vector.get("REPEAT") == format(int64(i)) {
			for _, day := range splitIDs(vector.get("DAYS")) {
				action[c.field] = append(action.List(c.field), number(day))
			}
			action["at"] = instant("TIME").Format(timeOfDay)
		}
	}
	if vector.get("REPEAT") == repeatHourly {
		action["everyHours"] = number(vector.get("DAYS"))
		delete(action, "at")
	} else if delayPattern.MatchString(vector.get("TIME")) {
		action["at"] = vector.get("TIME")
	}
	normal, _ := normalizeAction(action) // it refuses nothing
	return record(normal)
}

func readActions(hardware *node) (actions []any) {
	for _, vector := range hardware.all(scheduleVector) {
		actions = append(actions, readAction(vector))
	}
	return actions
}

// writeAction has an action that repeats start at its next time after now.
func writeAction(action spec.Values, now time.Time) *node {
	vector := &node{name: scheduleVector}
	vector.set("ACTION", action.Text("action"))
	vector.set("ARGS", action.Text("args"))
	first, _ := time.Parse(time.RFC3339, action.Text("at")) // for any other form, it is set below
	repeat := func(code string, days any, next time.Time) {
		vector.set("REPEAT", code)
		vector.set("DAYS", format(days))
		vector.set("END_TYPE", endsNever)
		first = next
	}
	for i, c := range calendars {
		if days := action.List(c.field); len(days) > 0 {
			repeat(format(int64(i)), days, c.next(days, action.Text("at"), now))
		}
	}
	if hours := action.Int("everyHours"); hours > 0 {
		repeat(repeatHourly, hours, now.Add(time.Duration(hours)*time.Hour))
	}
	if vector.set("TIME", format(first.Unix())); delayPattern.MatchString(action.Text("at")) {
		vector.set("TIME", action.Text("at"))
	}
	if end, err := time.Parse(time.RFC3339, action.Text("until")); err == nil {
		vector.set("END_TYPE", endsOnDate)
		vector.set("END_VALUE", format(end.Unix()))
	}
	return vector
}

func (c calendar) next(days []any, at string, now time.Time) time.Time {
	const leapCycle = 8 * 366             // no day is rarer
	clock, _ := time.Parse(timeOfDay, at) // the plan has passed it
	now = now.UTC()
	next := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, time.UTC)
	for i := 0; i < leapCycle && (!next.After(now) || !slices.Contains(days, any(int64(c.day(next))))); i++ {
		next = next.AddDate(0, 0, 1)
	}
	return next
}

// patchActions writes a template's list. An action that is there already keeps what no field holds.
func patchActions(p *patch, actions []spec.Values) {
	var vectors []*node
	live := p.live.all(scheduleVector)
	for _, action := range actions {
		if at := slices.IndexFunc(live, func(vector *node) bool { return reflect.DeepEqual(readAction(vector), action) }); at >= 0 {
			vectors = append(vectors, live[at])
		} else {
			vectors = append(vectors, writeAction(action, time.Now()))
		}
	}
	p.replace(scheduleVector, vectors)
}

// overlayActions adds a new VM's actions to its template's. One that repeats from a TIME in the past would run at once, so that is moved on.
func overlayActions(p *patch, call backends.Call) {
	var vectors []*node
	var inherits []spec.Values
	for _, vector := range p.live.all(scheduleVector) {
		action := readAction(vector)
		if slices.ContainsFunc(call.Parts[scheduleField], func(change backends.PartChange) bool { return reflect.DeepEqual(record(change.Before), action) }) {
			continue
		}
		if fresh := writeAction(action, time.Now()); fresh.first("REPEAT") != nil && number(vector.get("TIME")) < time.Now().Unix() {
			vector = vector.clone()
			vector.set("TIME", fresh.get("TIME"))
		}
		vectors, inherits = append(vectors, vector), append(inherits, action)
	}
	for _, action := range call.Values.Records(scheduleField) {
		if !hasAction(inherits, action) {
			vectors = append(vectors, writeAction(action, time.Now()))
		}
	}
	if len(vectors)+len(call.Parts[scheduleField]) > 0 {
		p.replace(scheduleVector, vectors)
	}
}

func updateActions(ctx context.Context, h handle, call backends.Call) error {
	for _, change := range removalsFirst(call.Parts[scheduleField]) {
		for _, vector := range native(call).all("TEMPLATE/" + scheduleVector) {
			if !reflect.DeepEqual(readAction(vector), record(change.Before)) {
				continue
			}
			if err := h.do(ctx, "scheddelete", objectID(vector.get("ID"))); err != nil {
				return err
			}
		}
		if after := record(change.After); after != nil {
			if err := h.do(ctx, "schedadd", newDocument(writeAction(after, time.Now()))); err != nil {
				return err
			}
		}
	}
	return nil
}

// lacksActions tells a VM from a listing, which has only the IDs of its scheduled actions.
func lacksActions(vm *node) bool {
	return vm.name == vmPool.element && vm.first("SCHED_ACTIONS/ID") != nil && vm.first("TEMPLATE/"+scheduleVector) == nil
}
