// Package sim runs a simulated vCenter in this process.
package sim

import (
	"context"

	"github.com/invctl/invctl/backends/vsphere/internal/simulator"
)

// Start serves a vCenter on loopback until stop is called. It holds the datacenter DC0, the cluster DC0_C0, the
// datastore LocalDS_0, the network "VM Network" and the template base. env has the variables that lead a client to it.
func Start(ctx context.Context) (env map[string]string, stop func(), err error) {
	server, err := simulator.Start(ctx, simulator.Options{})
	if err != nil {
		return nil, nil, err
	}
	return server.Env(), server.Close, nil
}
