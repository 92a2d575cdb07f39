package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/invctl/invctl/cmd/invctl/internal/lock"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

const (
	flagLockTimeout = "lock-timeout"
	holderVariable  = "INVCTL_LOCK_HOLDER"
)

// lockSites takes the lock on this machine and, if the files ask for it, the leases. Those end with the session.
func lockSites(ctx context.Context, c *cli.Context, session *engine.Session, files *spec.Files) (release func(), err error) {
	if files.Lock { // first, so that --lock-timeout also waits for a run on this machine
		err = session.Lock(ctx, files.Inventory, engine.LockOptions{Holder: holderName(), Timeout: c.Duration(flagLockTimeout),
			OnWait: func(site, holder string) {
				note("Site %s is locked by %s. Waiting; if that run is dead, its lock lapses within about a minute.", site, holder)
			}})
	} else if c.IsSet(flagLockTimeout) {
		err = errors.New("--lock-timeout waits for the lock across machines: add lock: platform to the Inventory's spec")
	}
	if err = unlessInterrupted(ctx, err); err != nil {
		return nil, err
	}
	return lock.Sites(os.Getenv("INVCTL_LOCK_DIR"), files.Inventory, session.Sites())
}

func holderName() string {
	name := "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv(holderVariable), fmt.Sprintf("%.12s-at-%.20s-%d", name, host, os.Getpid()))
}

func unlockCommand() *cli.Command {
	return &cli.Command{
		Name:      "unlock",
		Usage:     "end the lock that another run holds on the platforms",
		UsageText: "invctl unlock -f PATH [flags]",
		Description: describe("The lock of a run that was killed lapses by itself. A run that is alive notices within\n"+
			"ten seconds that its lock has gone, and then starts nothing new.",
			"invctl unlock -f inventory/"),
		Flags:  append(fileFlags(), switchFlag(flagYes, "do not ask", "y"), requestTimeoutFlag(), verboseFlag()),
		Before: noArguments,
		Action: runUnlock,
	}
}

func runUnlock(c *cli.Context) error {
	files, err := loadFiles(c)
	if err != nil {
		return err
	}
	if files.Inventory == "" {
		return errors.New("unlock needs the Inventory document whose lock it is: add it to the files")
	}
	if err := (&spec.Files{Sites: files.Sites}).ReadSecrets(os.Getenv); err != nil {
		return err
	}
	return withSession(c, files.Sites, func(ctx context.Context, session *engine.Session) error {
		holders, err := session.LockHolders(ctx, files.Inventory)
		if err != nil {
			return err
		}
		if len(holders) == 0 {
			note("Inventory %s is not locked.", files.Inventory)
			return nil
		}
		for _, site := range slices.Sorted(maps.Keys(holders)) {
			note("Site %s is locked by %s.", site, cmp.Or(holders[site], "a run that has not given its name"))
		}
		if err := confirm(ctx, c, "End that lock?"); err != nil {
			return err
		}
		if err = session.Unlock(ctx, files.Inventory); err == nil {
			note("Inventory %s is unlocked.", files.Inventory)
		}
		return err
	})
}
