package xenorchestra

import (
	"time"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
)

// NewWithPatience returns a backend that waits that long for the cache and for a boot.
func NewWithPatience(cache, boot time.Duration) backends.Backend {
	b := New().(backend)
	b.patience = patience{cache: cache, boot: boot}
	return b
}

// NewWithSocketTimes returns a backend that waits that long for a handshake, and between pings.
func NewWithSocketTimes(handshake, ping time.Duration) backends.Backend {
	b := New().(backend)
	b.socket = api.Times{Handshake: handshake, Ping: ping}
	return b
}
