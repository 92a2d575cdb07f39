//go:build unix

// Command meter runs a program and writes to a file what it cost: nanoseconds of CPU time, nanoseconds of wall time
// and bytes of peak resident memory.
//
// It is a small process of its own because a child's peak starts at the size of its parent, and a benchmark that
// holds a simulator is larger than anything it measures.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: meter FILE PROGRAM [ARGUMENT...]")
	}
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	wall, state := time.Since(start), cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" { // the others count in KiB
		peak *= 1024
	}
	return os.WriteFile(args[0], fmt.Appendf(nil, "%d %d %d\n", state.UserTime()+state.SystemTime(), wall, peak), 0o600)
}
