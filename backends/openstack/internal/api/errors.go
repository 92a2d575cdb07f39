package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

// serviceError says which service a request failed at.
type serviceError struct {
	service *Service
	err     error
}

func (e *serviceError) Error() string { return e.err.Error() }
func (e *serviceError) Unwrap() error { return e.err }

// FailedService returns the service that an error came from, or nil.
func FailedService(err error) *Service {
	if failed, ok := errors.AsType[*serviceError](err); ok {
		return failed.service
	}
	return nil
}

// refusal is an answer other than success.
type refusal struct {
	request string
	status  int
	message string
}

func (e *refusal) Error() string {
	return fmt.Sprintf("%s (HTTP %d from %s)", e.message, e.status, e.request)
}

// HasStatus reports whether a service answered with one of the statuses.
func HasStatus(err error, statuses ...int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, refused.status)
}

// IsRefusal tells the answers that a service will give this user every time.
func IsRefusal(err error) bool {
	return HasStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusNotAcceptable)
}

func (r Request) classify(err error) error {
	if again, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = again.ErrOriginal
	}
	if lapsed, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		if gophercloud.ResponseCodeIs(lapsed.ErrReauth, http.StatusUnauthorized) {
			return errors.New("the login lapsed, and Keystone refuses the credentials now")
		}
		return &backends.TemporaryError{Err: errors.New("the login lapsed, and Keystone did not renew it")}
	}
	answer, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	if !answered {
		return transport.Classify(fmt.Errorf("%s: %w", r, err))
	}
	refused := &refusal{request: r.String(), status: answer.Actual, message: cmp.Or(faultMessage(answer.Body), http.StatusText(answer.Actual))}
	switch {
	case refused.status == http.StatusInternalServerError:
		return &backends.UnknownOutcomeError{Err: refused} // the fault may have come after the change
	case refused.status == http.StatusPreconditionFailed, refused.status == http.StatusConflict && saysBusy(refused.message):
		return &backends.TemporaryError{Err: refused}
	case refused.status == http.StatusForbidden && r.Service == Octavia && r.Method == http.MethodGet:
		return fmt.Errorf("%w: get the role load-balancer_member or, to do without load balancers, "+
			"set OS_HAS_LOAD_BALANCER=false or the site's hasLoadBalancer", refused)
	case refused.status == http.StatusNotAcceptable && r.Service.Microversion != "":
		return fmt.Errorf("%s is too old, since invctl needs its microversion %s: %w", r.Service.Name, cmp.Or(r.Microversion, r.Service.Microversion), refused)
	default:
		return transport.ClassifyStatus(refused, answer.Actual, answer.ResponseHeader)
	}
}

// saysBusy tells a conflict that passes from a duplicate. Only the message differs.
func saysBusy(message string) bool {
	return strings.Contains(message, "is immutable") || strings.Contains(message, "Invalid state PENDING_") ||
		strings.Contains(message, "while it is in task_state")
}

// faultMessage finds the text in the services' several shapes of error.
func faultMessage(body []byte) string {
	type text struct{ Message, Faultstring string }
	var fault text
	var wrapped map[string]json.RawMessage
	if json.Unmarshal(body, &wrapped) != nil || json.Unmarshal(body, &fault) != nil {
		return ""
	}
	message := cmp.Or(fault.Faultstring, fault.Message)
	for _, raw := range wrapped {
		if json.Unmarshal(raw, &fault) == nil {
			message = cmp.Or(message, fault.Message)
		}
	}
	return strings.TrimSuffix(strings.Join(strings.Fields(message), " "), ".")
}
