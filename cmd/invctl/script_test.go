package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds a wait for something that must happen. It is no measure of speed.
const patience = 2 * time.Minute

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"invctl": main}) }

func TestScripts(t *testing.T) { testscript.Run(t, scriptParams("testdata/script")) }

// scriptParams runs scripts with none of the caller's environment, so no variable leads to a real platform.
func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Setenv("INVCTL_LOCK_DIR", env.WorkDir+"/.locks")
			env.Setenv(sandboxVariable, "1")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[gateKey{}] = newGate()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"simulate": simulateCmd, "site": siteCmd, "gate": gateCmd, "status": statusCmd, "await": awaitCmd,
			"signal": signalCmd, "pid": pidCmd, "capture": captureCmd, "uuid": uuidCmd,
		},
	}
}

func startSimulator(ts *testscript.TestScript, name string) map[string]string {
	chosen, err := simulated([]string{name})
	ts.Check(err)
	env, stop, err := chosen[0].simulate(context.Background())
	ts.Check(err)
	ts.Defer(stop)
	return env
}

// simulateCmd is "simulate BACKEND...": it starts simulators and sets their variables.
func simulateCmd(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		for variable, value := range startSimulator(ts, name) {
			ts.Setenv(variable, value)
		}
	}
}

// siteCmd is "site NAME": it starts an OpenNebula of its own, and sets NAME_URL, NAME_USER and NAME_PASSWORD.
func siteCmd(ts *testscript.TestScript, _ bool, args []string) {
	env := startSimulator(ts, "opennebula")
	user, password, _ := strings.Cut(strings.TrimSpace(ts.ReadFile(env["ONE_AUTH"])), ":")
	ts.Setenv(args[0]+"_URL", env["ONE_XMLRPC"])
	ts.Setenv(args[0]+"_USER", user)
	ts.Setenv(args[0]+"_PASSWORD", password)
}

// statusCmd is "status N COMMAND...": the command must exit with exactly that status.
func statusCmd(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d, want %s", status, args[0])
	}
}

// awaitCmd is "await PATTERN FILE": it waits until a background command has written that.
func awaitCmd(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	var text []byte
	for pause, start := time.Millisecond, time.Now(); !pattern.Match(text); pause = min(2*pause, 100*time.Millisecond) {
		if time.Since(start) > patience {
			ts.Fatalf("%s never matched %s:\n%s", args[1], pattern, text)
		}
		time.Sleep(pause)
		text, _ = os.ReadFile(ts.MkAbs(args[1])) // it may not be there yet
	}
}

func backgroundProcess(ts *testscript.TestScript) *os.Process {
	commands := ts.BackgroundCmds()
	if len(commands) != 1 {
		ts.Fatalf("%d commands are in the background, want one", len(commands))
	}
	return commands[0].Process
}

// signalCmd is "signal INT|TERM|KILL [until-gone]", for the command in the background.
func signalCmd(ts *testscript.TestScript, _ bool, args []string) {
	process := backgroundProcess(ts)
	sent := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill}[args[0]]
	ts.Check(process.Signal(sent))
	for start := time.Now(); len(args) > 1 && process.Signal(sent) == nil; time.Sleep(echoWindow / 2) {
		if time.Since(start) > patience {
			ts.Fatalf("the command outlived every signal")
		}
	}
}

// pidCmd is "pid VARIABLE": it sets that to the ID of the command in the background.
func pidCmd(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strconv.Itoa(backgroundProcess(ts).Pid))
}

// captureCmd is "capture VARIABLE PATTERN": it sets that to the pattern's group in the last standard output.
func captureCmd(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
