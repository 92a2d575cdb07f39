package clitest

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
)

// World is a fresh platform, brought to where the command under test starts.
type World struct {
	CLI *CLI
	Tap *tap.Tap
	// Args are the whole command, such as apply --yes -f FILE, with its consents. Sweep adds --parallelism 1.
	Args []string
	// Verify looks at the platform itself after the run that follows the fault: the right state, no duplicate,
	// nothing lost. An object whose create could not carry its marker may be left unowned by a fault.
	Verify func(t *testing.T)
	// Counts, if set, chooses the writes that get a fault.
	Counts func(tap.Call) bool
}

// fault is a way for a write to go wrong.
type fault string

const (
	noFault   fault = ""
	killed    fault = "killed"     // the process is killed as the write arrives
	lostReply fault = "lost reply" // the write is carried out, and not answered
	refused   fault = "error"      // the write is turned down
)

var faults = []fault{killed, lostReply, refused}

// fullSweep reports whether every write is to get every fault, which takes several times as long.
func fullSweep() bool { return os.Getenv("INVCTL_TEST_SWEEP") == "full" }

// Sweep runs a command once to count its writes, and then in a fresh world for each of them, with a fault at that
// write. Each time the next run must succeed. The writes take the faults in turn or, with INVCTL_TEST_SWEEP=full, all of them.
func Sweep(t *testing.T, newWorld func(t *testing.T) World) {
	t.Helper()
	var writes []tap.Call
	clean := t.Run("no fault", func(t *testing.T) {
		w := newWorld(t)
		w.Tap.Reset()
		w.CLI.Must(w.serial()...)
		writes = slices.DeleteFunc(w.Tap.Calls(), func(call tap.Call) bool { return !w.counts(call) })
		w.Verify(t)
	})
	if !clean || len(writes) == 0 {
		t.Fatalf("the run without a fault passed: %t; it made %d writes", clean, len(writes))
	}
	// Turns are taken for each method, so that one that is called three times gets every fault.
	turns := map[string]int{}
	for n, write := range writes {
		if _, known := turns[write.Method]; !known {
			turns[write.Method] = len(turns)
		}
		chosen := []fault{faults[turns[write.Method]%len(faults)]}
		turns[write.Method]++
		if fullSweep() {
			chosen = faults
		}
		for _, f := range chosen {
			t.Run(fmt.Sprintf("%s at write %d, %s", f, n+1, write.Method), func(t *testing.T) {
				t.Parallel() // a lost reply is mostly waiting
				newWorld(t).recoverFrom(t, f, n)
			})
		}
	}
}

func (w World) recoverFrom(t *testing.T, f fault, at int) {
	seen := 0
	first, struck := w.runWithFaults(t, func(tap.Call) fault {
		if seen++; seen == at+1 {
			return f
		}
		return noFault
	})
	if !struck {
		t.Fatalf("the run made only %d writes:\n%s%s", seen, first.Stdout, first.Stderr)
	}
	if second := w.CLI.Run(w.serial()...); second.Status != 0 {
		t.Fatalf("the next run failed:\n%s%s\nafter:\n%s%s", second.Stdout, second.Stderr, first.Stdout, first.Stderr)
	}
	w.Verify(t)
}

// SweepOnce is Sweep for a platform where a world is slow to make. In a single world, each write gets one fault, and
// the command is run again until a run meets none. That run must succeed. With INVCTL_TEST_SWEEP=full it is Sweep.
// The writes that count must be ones that a later run does not repeat, such as creates; there must be that many.
func SweepOnce(t *testing.T, writes int, newWorld func(t *testing.T) World) {
	t.Helper()
	if fullSweep() {
		Sweep(t, newWorld)
		return
	}
	w := newWorld(t)
	given, owed := 0, map[string]int{} // owed counts, by method, the refused writes that have yet to be sent again
	choose := func(call tap.Call) fault {
		if owed[call.Method] > 0 {
			owed[call.Method]--
			return noFault
		}
		f := faults[given%len(faults)]
		if given++; f == refused {
			owed[call.Method]++
		}
		t.Logf("%s at %s", f, call.Method)
		return f
	}
	result, struck := w.runWithFaults(t, choose)
	for struck && given <= writes {
		result, struck = w.runWithFaults(t, choose)
	}
	if result.Status != 0 || given != writes {
		t.Fatalf("after %d faults (want %d), the last run ended with status %d:\n%s%s", given, writes, result.Status, result.Stdout, result.Stderr)
	}
	w.Verify(t)
}

func (w World) serial() []string { return append(slices.Clone(w.Args), "--parallelism", "1") }

func (w World) counts(call tap.Call) bool { return call.Write && (w.Counts == nil || w.Counts(call)) }

// runWithFaults runs the command, with choose giving the fault of each write that counts, and reports whether there was any.
func (w World) runWithFaults(t *testing.T, choose func(tap.Call) fault) (Result, bool) {
	var mu sync.Mutex // held until the process is known
	var process *os.Process
	struck := false
	mu.Lock()
	w.Tap.Intercept(func(call tap.Call) tap.Fault {
		mu.Lock()
		defer mu.Unlock()
		if !w.counts(call) {
			return tap.None
		}
		f := choose(call)
		struck = struck || f != noFault
		switch f {
		case noFault:
			return tap.None
		case refused:
			return tap.Refuse
		case killed:
			if err := process.Kill(); err != nil {
				t.Errorf("kill invctl: %v", err)
			}
		}
		return tap.LoseReply
	})
	process, wait := w.CLI.Start(w.serial()...)
	mu.Unlock()
	result := wait()
	w.Tap.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	return result, struck
}
