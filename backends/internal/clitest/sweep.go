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

// Sweep runs a command once to count its writes, and then three times for each of them: with an error before the
// write, with its reply lost, and with the process killed as it arrives. Each time the next run must succeed.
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
	for n, write := range writes {
		for _, fault := range []string{"error", "lost reply", "killed"} {
			t.Run(fmt.Sprintf("%s at write %d, %s", fault, n+1, write.Method), func(t *testing.T) {
				t.Parallel() // a lost reply is mostly waiting
				w := newWorld(t)
				first := w.runWithFault(t, n, fault)
				if second := w.CLI.Run(w.serial()...); second.Status != 0 {
					t.Fatalf("the next run failed:\n%s%s\nafter:\n%s%s", second.Stdout, second.Stderr, first.Stdout, first.Stderr)
				}
				w.Verify(t)
			})
		}
	}
}

func (w World) serial() []string { return append(slices.Clone(w.Args), "--parallelism", "1") }

func (w World) counts(call tap.Call) bool { return call.Write && (w.Counts == nil || w.Counts(call)) }

func (w World) runWithFault(t *testing.T, n int, fault string) Result {
	var mu sync.Mutex // held until the process is known
	var process *os.Process
	seen := 0
	mu.Lock()
	w.Tap.Intercept(func(call tap.Call) tap.Fault {
		mu.Lock()
		defer mu.Unlock()
		if !w.counts(call) {
			return tap.None
		}
		switch seen++; {
		case seen != n+1:
			return tap.None
		case fault == "error":
			return tap.Refuse
		case fault == "killed":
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
	if seen <= n {
		t.Fatalf("the run made only %d writes:\n%s%s", seen, result.Stdout, result.Stderr)
	}
	return result
}
