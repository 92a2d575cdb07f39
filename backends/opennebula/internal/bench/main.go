// Command bench measures invctl against a simulated OpenNebula.
package main

import (
	"errors"

	"github.com/invctl/invctl/backends/internal/bench"
	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
)

func main() { bench.Main("OpenNebula", measure) }

func measure(b *bench.Bench) error {
	auth, err := b.File("one_auth", simulator.Auth)
	if err != nil {
		return err
	}
	start := func(objects int) (bench.Site, func(), error) {
		server, err := simulator.Start(simulator.Options{})
		if err != nil {
			return bench.Site{}, nil, err
		}
		if err := seed(server, objects); err != nil {
			server.Close()
			return bench.Site{}, nil, err
		}
		return bench.Site{Env: map[string]string{"ONE_XMLRPC": server.URL, "ONE_AUTH": auth, "BENCH_PASSWORD": "benchmark"}, Tap: &server.Tap}, server.Close, nil
	}
	if err := b.PlanEstates("opennebula", "objects", start); err != nil {
		return err
	}
	return b.Growth(start, applies...)
}

// seed makes half the objects VMs, and a tenth each of five other kinds.
func seed(server *simulator.Server, objects int) error {
	err := server.Seed("vm", objects/2, nil)
	for _, kind := range []string{"host", "vn", "image", "template", "secgroup"} {
		err = errors.Join(err, server.Seed(kind, objects/10, nil))
	}
	return err
}
