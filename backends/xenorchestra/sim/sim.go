// Package sim serves a simulated Xen Orchestra on loopback, for trying invctl without a real one.
package sim

import (
	"context"
	"time"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

// Start serves a Xen Orchestra with a pool "lab", a template "Ubuntu 24.04", a storage repository "Local storage"
// and a network "Management". env holds XOA_URL and XOA_TOKEN. The server runs until stop is called or ctx ends.
func Start(ctx context.Context) (env map[string]string, stop func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	server, err := simulator.Start(simulator.Timing{
		Cache:        20 * time.Millisecond,
		Boot:         50 * time.Millisecond,
		Drivers:      20 * time.Millisecond,
		Agent:        100 * time.Millisecond,
		DriveRemoval: 10 * time.Second,
		Lockout:      2 * time.Second,
	})
	if err != nil {
		return nil, nil, err
	}
	server.AddISOs(server.Lab.ID, "ISOs", "debian-13.iso")
	release := context.AfterFunc(ctx, server.Close)
	stop = func() {
		release()
		server.Close()
	}
	return map[string]string{"XOA_URL": server.URL, "XOA_TOKEN": server.Token}, stop, nil
}
