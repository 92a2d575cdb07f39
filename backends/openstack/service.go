package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

// request is one call to a service.
type request struct {
	service      *service
	method, path string
	body         any
	headers      map[string]string
	microversion string // in place of the service's
}

// send returns the body of the reply, or an error that has its class.
func (c *conn) send(ctx context.Context, r request) ([]byte, error) {
	body, err := c.exchange(ctx, r)
	if err != nil {
		return nil, &serviceError{r.service, err}
	}
	return body, nil
}

// serviceError says which service a request failed at.
type serviceError struct {
	service *service
	err     error
}

func (e *serviceError) Error() string { return e.err.Error() }
func (e *serviceError) Unwrap() error { return e.err }

// failedService returns the service that an error came from, or nil.
func failedService(err error) *service {
	if failed, ok := errors.AsType[*serviceError](err); ok {
		return failed.service
	}
	return nil
}

func (c *conn) exchange(ctx context.Context, r request) ([]byte, error) {
	found, ok := c.services[r.service]
	if !ok {
		return nil, fmt.Errorf("this site has no %s (no %q service in its catalog)", r.service.name, r.service.types[0])
	}
	client := *found
	client.Microversion = cmp.Or(r.microversion, client.Microversion)
	response, err := client.Request(ctx, r.method, client.Endpoint+r.path, &gophercloud.RequestOpts{
		JSONBody: r.body, MoreHeaders: r.headers, KeepResponseBody: true,
		OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent},
	})
	if err != nil {
		return nil, r.classify(err)
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, r.classify(err)
	}
	return body, nil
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

func hasStatus(err error, statuses ...int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, refused.status)
}

func (r request) String() string {
	path, _, _ := strings.Cut(r.path, "?")
	return r.service.name + ", " + r.method + " " + path
}

func (r request) classify(err error) error {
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
	case refused.status == http.StatusForbidden && r.service == octavia && r.method == http.MethodGet:
		return fmt.Errorf("%w: get the role load-balancer_member or, to do without load balancers, "+
			"set OS_HAS_LOAD_BALANCER=false or the site's hasLoadBalancer", refused)
	case refused.status == http.StatusNotAcceptable && r.service.microversion != "":
		return fmt.Errorf("%s is too old, since invctl needs its microversion %s: %w", r.service.name, cmp.Or(r.microversion, r.service.microversion), refused)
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
	var fault record
	if json.Unmarshal(body, &fault) != nil {
		return ""
	}
	message := cmp.Or(fault.text("faultstring"), fault.text("message"))
	for key := range fault {
		message = cmp.Or(message, fault.record(key).text("message"))
	}
	return strings.TrimSuffix(strings.Join(strings.Fields(message), " "), ".")
}
