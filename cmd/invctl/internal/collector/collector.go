// Package collector puts off the first garbage collection, so that a short command needs none.
//
// It does so when it is imported, since the libraries' own initialisation would start one before main.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstPercent has the first collection wait for a heap of 16 MB, where it would start at 4.
const firstPercent = 400

func init() {
	if os.Getenv("GOGC") == "" {
		putOffFirst()
	}
}

func putOffFirst() {
	usual := debug.SetGCPercent(firstPercent)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
