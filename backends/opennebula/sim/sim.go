// Package sim runs a simulated OpenNebula server, for trying invctl without a cloud.
package sim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/invctl/invctl/backends/opennebula/internal/simulator"
)

// Start serves a freshly installed OpenNebula on loopback, and returns the environment that points a client at it:
// ONE_XMLRPC, and in ONE_AUTH the path of a private file. Hosts and guests are monitored, and pending VMs are deployed.
//
// The server runs until stop is called, which also removes the file; ctx only bounds the start.
func Start(ctx context.Context) (env map[string]string, stop func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	server, err := simulator.Start(simulator.Options{Scheduler: true, Monitor: true})
	if err != nil {
		return nil, nil, err
	}
	path, err := writeCredentials()
	if err != nil {
		server.Close()
		return nil, nil, fmt.Errorf("write the credentials of the OpenNebula simulator: %w", err)
	}
	stop = sync.OnceFunc(func() {
		server.Close()
		_ = os.Remove(path) // it opens nothing once the server is gone
	})
	return map[string]string{"ONE_XMLRPC": server.URL, "ONE_AUTH": path}, stop, nil
}

func writeCredentials() (string, error) {
	file, err := os.CreateTemp("", "invctl-one-auth-")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintln(file, simulator.Auth)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
