package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/transport"
)

// statusError is an HTTP response that is not a success.
type statusError struct {
	code   int
	header http.Header
	detail string
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d %s: %s", e.code, http.StatusText(e.code), e.detail), ": ")
}

// HasStatus reports whether a request was answered with that HTTP status.
func HasStatus(err error, code int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.code == code
}

// faultError is a refusal by vCenter, of a request or in a task.
type faultError struct {
	message string
	fault   types.BaseMethodFault
}

// Fault lets govmomi's fault package look inside.
func (e *faultError) Fault() types.BaseMethodFault { return e.fault }

func (e *faultError) Error() string {
	if e.fault == nil {
		return cmp.Or(e.message, "vCenter gave no reason")
	}
	name := reflect.TypeOf(e.fault).Elem().Name()
	text := name
	if reasons := appendReasons(nil, e.message, e.fault); len(reasons) > 0 {
		text = fmt.Sprintf("%s (%s)", strings.Join(reasons, ". "), name)
	}
	switch f := e.fault.(type) {
	case *types.NoPermission:
		return fmt.Sprintf("%s: the user needs the privilege %s", text, cmp.Or(f.PrivilegeId, "for it"))
	case *types.InvalidArgument:
		return strings.TrimSuffix(text+": "+f.InvalidProperty, ": ")
	case *types.SSLVerifyFault:
		return fmt.Sprintf("%s: if %s is this host's thumbprint, state it as thumbprint", text, f.Thumbprint)
	case *types.ToolsUnavailable:
		return text + ": start VMware Tools in the guest, stop the VM yourself, or give the site stop: powerOff"
	}
	return text
}

// appendReasons adds what a fault and its causes say, each once. The first sentence is often only
// "Invalid virtual machine configuration", and the host's reason is among the messages.
func appendReasons(reasons []string, message string, f types.BaseMethodFault) []string {
	add := func(text string) {
		text = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
		if text != "" && !strings.HasPrefix(text, "*types.") && !slices.Contains(reasons, text) {
			reasons = append(reasons, text)
		}
	}
	add(message)
	if f == nil {
		return reasons
	}
	for _, detail := range f.GetMethodFault().FaultMessage {
		add(cmp.Or(detail.Message, detail.Key))
	}
	for _, cause := range causesOf(f) {
		reasons = appendReasons(reasons, cause.LocalizedMessage, cause.Fault)
	}
	return reasons
}

func causesOf(f types.BaseMethodFault) []types.LocalizedMethodFault {
	var causes []types.LocalizedMethodFault
	if cause := f.GetMethodFault().FaultCause; cause != nil {
		causes = append(causes, *cause)
	}
	switch f := f.(type) {
	case types.BaseNoCompatibleHost:
		causes = append(causes, f.GetNoCompatibleHost().Error...)
	case *types.DvsOperationBulkFault:
		for _, host := range f.HostFault {
			causes = append(causes, host.Fault)
		}
	}
	return causes
}

// refusal gives a fault its class: a few say only that now is a bad time.
func refusal(what, message string, f types.BaseMethodFault) error {
	err := fmt.Errorf("%s: %w", what, &faultError{message: message, fault: f})
	switch f.(type) {
	case *types.ConcurrentAccess, types.BaseTaskInProgress:
		return &backends.TemporaryError{Err: err}
	}
	return err
}

func classify(method string, err error) error {
	if err == nil {
		return nil
	}
	if soap.IsSoapFault(err) {
		var detail types.BaseMethodFault
		if carrier, ok := err.(interface{ Fault() types.BaseMethodFault }); ok {
			detail = carrier.Fault()
		}
		return refusal(method, soap.ToSoapFault(err).String, detail)
	}
	if status, ok := errors.AsType[*statusError](err); ok {
		return transport.ClassifyStatus(fmt.Errorf("%s: %w", method, status), status.code, status.header)
	}
	return transport.Classify(fmt.Errorf("%s: %w", method, err))
}
