// Package lock keeps two runs on one machine from changing the same inventory on the same site at once.
//
// A lock is the system's lock on a file, so it ends with its process, however that ends. The files stay:
// removing one would let a second run lock a new file of the same name.
package lock

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/invctl/invctl/engine"
)

const (
	// The holder's PID follows the first byte, which Windows keeps others from reading while it is locked.
	pidOffset = 1
	pidWidth  = 20
	// forEveryone lets the machine's other users take the lock in their turn.
	forEveryone = 0o666
)

// Sites locks an inventory on every site, or on none. An empty dir is the place that all users share.
func Sites(dir, inventory string, sites []engine.Site) (release func(), err error) {
	var held []*flock.Flock
	release = func() {
		for _, lock := range held {
			_ = lock.Unlock() // it ends with the process anyway
		}
	}
	// In one order, so that of two runs that start together one gets them all.
	for _, site := range slices.SortedFunc(slices.Values(sites), func(a, b engine.Site) int { return strings.Compare(a.EndpointID, b.EndpointID) }) {
		name := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", inventory, site.Backend, site.EndpointID))
		lock, holder, err := take(filepath.Join(cmp.Or(dir, sharedDir()), fmt.Sprintf("invctl-%x.lock", name[:12])))
		switch {
		case err != nil:
			err = fmt.Errorf("cannot take the lock: %w; INVCTL_LOCK_DIR chooses another directory", err)
		case lock == nil:
			err = fmt.Errorf("another invctl%s is changing %s on %s: wait for it to end", holder, describe(inventory), site.Endpoint)
		}
		if err != nil {
			release()
			return nil, err
		}
		held = append(held, lock)
	}
	return release, nil
}

func describe(inventory string) string {
	if inventory == "" {
		return "objects without an inventory"
	}
	return "inventory " + inventory
}

// sharedDir is not os.TempDir, which may differ from user to user.
func sharedDir() string {
	if runtime.GOOS == "windows" {
		return cmp.Or(os.Getenv("ProgramData"), os.TempDir())
	}
	return "/tmp"
}

// take returns the lock or, if it is held, words that name its holder.
func take(path string) (lock *flock.Flock, holder string, err error) {
	file, err := open(path)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = file.Close() }() // the PID is only a courtesy
	// Without O_CREATE, which Linux refuses on another user's file in /tmp.
	lock = flock.New(path, flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, "", err
	}
	if !locked {
		return nil, readHolder(file), nil
	}
	if _, err := file.WriteAt(fmt.Appendf(nil, "%-*d", pidWidth, os.Getpid()), pidOffset); err != nil {
		return nil, "", errors.Join(err, lock.Unlock())
	}
	return lock, "", nil
}

func readHolder(file *os.File) string {
	text := make([]byte, pidWidth)
	n, _ := file.ReadAt(text, pidOffset) // it is empty until the first holder has written
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text[:n]))); err == nil {
		return fmt.Sprintf(" (PID %d)", pid)
	}
	return ""
}

// open makes or opens a lock file. Anybody may write to its directory, so it follows no link.
func open(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, forEveryone)
	if err == nil {
		_ = file.Chmod(forEveryone) // past the umask; a file system without modes needs none
		return file, nil
	}
	if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	named, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !named.Mode().IsRegular() || !os.SameFile(named, opened) {
		return nil, errors.Join(fmt.Errorf("%s is not a plain file", path), file.Close())
	}
	return file, nil
}
