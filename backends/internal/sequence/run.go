package sequence

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/invctl/invctl/engine"
)

const (
	countVariable = "INVCTL_TEST_SEQUENCES"
	seedVariable  = "INVCTL_TEST_SEED"

	// A sequence spends most of its time in pauses, so many run at once.
	atOnce = 24
	// A sequence that fails on a machine too slow for its request timeout runs again with a longer one.
	firstTimeout, lastTimeout = 2 * time.Second, 32 * time.Second
)

// Run runs the platform's sequences, and logs their totals.
func Run(t *testing.T, platform Platform) {
	t.Helper()
	count, first := setting(t, countVariable, uint64(platform.Sequences)), setting(t, seedVariable, 1)
	var (
		mu      sync.Mutex
		sum     = totals{}
		running sync.WaitGroup
		slots   = make(chan struct{}, atOnce)
	)
	for seed := first; seed < first+count; seed++ {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			s := tell(&platform, seed, firstTimeout)
			for len(s.verdicts) > 0 && s.overloaded && s.requestTimeout < lastTimeout {
				t.Logf("seed %d runs again, since the machine was slow. It had failed with %s\n%s", seed, strings.Join(s.verdicts, "\n"), &s.text)
				s = tell(&platform, seed, 4*s.requestTimeout)
				s.totals["reruns on a slow machine"]++
			}
			if len(s.verdicts) > 0 {
				s.totals["failed sequences"]++
				t.Errorf("seed %d: %s\n%sTo run it alone: %s=%d %s=1 go test ./backends/%s -run '^%s$' -v",
					seed, strings.Join(s.verdicts, "\n"), &s.text, seedVariable, seed, countVariable, s.schema.Name, t.Name())
			} else if count == 1 {
				t.Log(&s.text)
			}
			mu.Lock()
			defer mu.Unlock()
			for name, n := range s.totals {
				sum[name] += n
			}
		})
	}
	running.Wait()
	t.Log(sum)
	if count >= uint64(platform.Sequences) {
		sum.checkCoverage(t, platform)
	}
}

func setting(t *testing.T, variable string, fallback uint64) uint64 {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return fallback
	}
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		t.Fatalf("%s must be a whole number: %v", variable, err)
	}
	return number
}

// totals counts what has happened, by name.
type totals map[string]int

// The starts of the names that totals lists by themselves.
const (
	faultPrefix     = "faults: "
	createdPrefix   = "creates: "
	operationPrefix = "operations: "
	refusalPrefix   = "commonest refusals: "
)

func (t totals) countOperations(plan *engine.Plan, options engine.Options) {
	t[operationPrefix+"replace"] += len(options.Replace)
	for _, op := range plan.Operations {
		t[operationPrefix+string(op.Action)]++
		if op.Action == engine.Create {
			t[createdPrefix+op.Kind]++
		}
	}
}

var particulars = regexp.MustCompile(`sequence\.yaml\S* |"[^"]*"|[\w.:-]*\d[\w.:-]*`)

// gist returns the start of a refusal, without its names and numbers.
func gist(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Sprintf("%.130s", particulars.ReplaceAllString(line, "_"))
}

func (t totals) String() string {
	names := slices.Sorted(maps.Keys(t))
	group := func(prefix string) (entries []string) {
		for _, name := range names {
			if rest, ok := strings.CutPrefix(name, prefix); ok && (prefix != "" || !strings.Contains(name, ": ")) {
				entries = append(entries, fmt.Sprintf("%s %d", rest, t[name]))
			}
		}
		return entries
	}
	text := "totals: " + strings.Join(group(""), ", ")
	for _, prefix := range []string{faultPrefix, operationPrefix, createdPrefix} {
		text += "\n" + prefix + strings.Join(group(prefix), ", ")
	}
	slices.SortStableFunc(names, func(a, b string) int { return t[b] - t[a] })
	refusals := group(refusalPrefix)
	return text + "\n" + refusalPrefix + "\n" + indent(strings.Join(refusals[:min(len(refusals), 10)], "\n"))
}

// checkCoverage fails a run that has left out a kind, or has mostly been refused.
func (t totals) checkCoverage(test *testing.T, platform Platform) {
	test.Helper()
	for _, kind := range platform.Backend.Schema().Kinds {
		if !kind.ReferenceOnly && t[createdPrefix+kind.Name] == 0 {
			test.Errorf("no sequence created a %s: give it a recipe", kind.Name)
		}
	}
	if 2*t["applies that wrote"] < t["steps"] {
		test.Errorf("only %d of %d steps wrote: the recipes make too many plans that are empty or refused", t["applies that wrote"], t["steps"])
	}
}
