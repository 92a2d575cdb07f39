package xenorchestra

import (
	"time"

	"github.com/invctl/invctl/backends"
)

// NewWithPatience returns a backend that waits that long for the cache and for a boot.
func NewWithPatience(cache, boot time.Duration) backends.Backend {
	return backend{patience{cache: cache, boot: boot}}
}
