package vsphere

import (
	"sync"
	"time"
)

// memoLife bounds how long a run relies on something that others may change.
const memoLife = time.Minute

// memo shares the answer of a read among the operations of a run.
type memo[T any] struct {
	mu      sync.Mutex
	entries map[string]T
	since   time.Time
}

func (m *memo[T]) get(key string, load func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || time.Since(m.since) > memoLife {
		m.entries, m.since = map[string]T{}, time.Now()
	}
	if value, ok := m.entries[key]; ok {
		return value, nil
	}
	value, err := load()
	if err == nil {
		m.entries[key] = value
	}
	return value, err
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries = nil
}
