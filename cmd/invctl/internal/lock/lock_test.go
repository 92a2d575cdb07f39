package lock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/invctl/invctl/engine"
)

var ams, fra = engine.Site{Endpoint: "https://ams", EndpointID: "a"}, engine.Site{Endpoint: "https://fra", EndpointID: "f"}

func mustLock(t *testing.T, dir string, sites ...engine.Site) (release func()) {
	t.Helper()
	release, err := Sites(dir, "prod", sites)
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func TestAllSitesAreLockedOrNone(t *testing.T) {
	dir := t.TempDir()
	release := mustLock(t, dir, fra)
	renamed := engine.Site{Name: "other", Endpoint: "https://alias", EndpointID: fra.EndpointID}
	_, err := Sites(dir, "prod", []engine.Site{ams, renamed})
	if want := fmt.Sprintf("(PID %d) is changing inventory prod on https://alias", os.Getpid()); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %s", err, want)
	}
	mustLock(t, dir, ams)()
	release()
	mustLock(t, dir, ams, fra)()
}

func TestTheFileIsForEveryUserAndNeverALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs file modes and symbolic links")
	}
	dir, other := t.TempDir(), filepath.Join(t.TempDir(), "other")
	mustLock(t, dir, ams)()
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	if info, err := os.Stat(paths[0]); err != nil || info.Mode().Perm() != 0o666 {
		t.Fatalf("the lock file is %v: %v", info, err)
	}
	if err := errors.Join(os.WriteFile(other, []byte("kept"), 0o600), os.Remove(paths[0]), os.Symlink(other, paths[0])); err != nil {
		t.Fatal(err)
	}
	_, err := Sites(dir, "prod", []engine.Site{ams})
	if text, _ := os.ReadFile(other); err == nil || string(text) != "kept" {
		t.Errorf("the link's target holds %q, and the error is %v", text, err)
	}
}
