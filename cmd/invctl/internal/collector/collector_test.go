package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func percent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// awaitRestored collects until the cleanup has run. If it never does, the test's own time limit ends the wait.
func awaitRestored() {
	for runtime.GC(); percent() == firstPercent; runtime.GC() {
		time.Sleep(time.Millisecond)
	}
}

func TestOnlyTheFirstCollectionIsPutOff(t *testing.T) {
	if os.Getenv("GOGC") == "" {
		awaitRestored() // from the package's own start
	}
	const usual = 90
	defer debug.SetGCPercent(debug.SetGCPercent(usual))
	putOffFirst()
	before := percent()
	if awaitRestored(); before != firstPercent || percent() != usual {
		t.Errorf("the percentage went from %d to %d, want from %d to %d", before, percent(), firstPercent, usual)
	}
}
