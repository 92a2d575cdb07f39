package api

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kolo/xmlrpc"

	"github.com/invctl/invctl/backends"
)

// Code is oned's reason for turning a call down.
type Code int64

// The codes that callers tell apart.
const (
	NotAuthenticated Code = 0x100
	NotAuthorized    Code = 0x200 // also for a locked object, a restricted attribute and an exceeded quota
	NoSuchObject     Code = 0x400
	ActionRefused    Code = 0x800
	internal         Code = 0x2000 // also for most mistakes in a request
	notAllocated     Code = 0x4000
)

// Only its words tell a fault between the servers of a zone or federation from a refusal.
var (
	// leaderless is a zone that is choosing its leader, and has passed nothing on.
	leaderless = regexp.MustCompile(`Cannot process request, (no leader found|oned cluster i)`)
	// lostInForwarding is a call that went on to the leader or the master, which may have carried it out.
	lostInForwarding = regexp.MustCompile(`RPC call timed out|Could not connect to the federation master|` +
		`libcurl failed to execute|Unable to transport XML|HTTP response code is \d+, not 200`)
)

type refusal struct {
	code    Code
	message string
}

func (r *refusal) Error() string { return r.message }

// Refused reports whether oned turned a call down with that code.
func Refused(err error, code Code) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

// decodeAnswer reads [success, value or message, code, ...].
func decodeAnswer(method string, response xmlrpc.Response) (string, error) {
	if err := response.Err(); err != nil {
		return "", fmt.Errorf("%s: %w", method, err)
	}
	var fields []any
	if err := response.Unmarshal(&fields); err != nil || len(fields) < 3 {
		return "", &backends.UnknownOutcomeError{Err: fmt.Errorf("%s: the answer is not one of oned's: check the URL", method)}
	}
	value := fmt.Sprint(fields[1])
	if succeeded, _ := fields[0].(bool); !succeeded {
		code, _ := fields[2].(int64)
		// This message goes on to quote a VM's whole context, secrets included.
		if head, _, quotes := strings.Cut(value, "Error parsing: "); quotes {
			value = head + "Error parsing the $VARIABLES of the VM's context or requirements."
		}
		return "", classify(&refusal{code: Code(code), message: value})
	}
	return value, nil
}

func classify(r *refusal) error {
	switch {
	case r.code != internal && r.code != notAllocated:
	case leaderless.MatchString(r.message):
		return &backends.TemporaryError{Err: r}
	case lostInForwarding.MatchString(r.message):
		return &backends.UnknownOutcomeError{Err: r}
	}
	return r
}
