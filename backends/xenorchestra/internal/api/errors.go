package api

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/invctl/invctl/backends"
)

// The codes of errors that are told apart.
const (
	codeUnauthorized   = 2
	codeBadCredentials = 3
	CodeBadPowerState  = 13
)

// Error is the server's refusal of a call.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data"`
}

// errorData is the part of an error's data that is safe to print. The rest can repeat the call's parameters.
type errorData struct {
	Code      string `json:"code"` // XAPI's or the operating system's
	Type      string `json:"type"`
	ID        string `json:"id"`
	Operation string `json:"operation"`
	Reason    string `json:"reason"`
	Expected  string `json:"expected"`
	Errors    []struct {
		Path    string `json:"instancePath"`
		Message string `json:"message"`
	} `json:"errors"`
}

func (e *Error) data() errorData {
	var data errorData
	_ = json.Unmarshal(e.Data, &data) // its shape varies; what fits is kept
	return data
}

func (e *Error) Error() string {
	data := e.data()
	details := []string{data.Code, data.Type, data.ID, data.Operation, data.Reason}
	if data.Expected != "" {
		details = append(details, "expected "+data.Expected)
	}
	for _, invalid := range data.Errors {
		details = append(details, strings.TrimSpace(invalid.Path+" "+invalid.Message))
	}
	text := e.Message
	for _, detail := range details {
		if !strings.Contains(text, detail) {
			text += ", " + detail
		}
	}
	if e.Code == codeUnauthorized {
		text += " (the account lacks a right, or a VM in a resource set would use an object from outside that set)"
	}
	if e.Message == "unknown error from the peer" {
		text += " (Xen Orchestra tells only administrators why: ask one to look in its log)"
	}
	return text
}

func (e *Error) classified() error {
	switch e.data().Code {
	case "OTHER_OPERATION_IN_PROGRESS", "TOO_BUSY", "HOST_STILL_BOOTING":
		return &backends.TemporaryError{Err: e}
	case "ECONNRESET", "ETIMEDOUT", "EPIPE": // between Xen Orchestra and the pool
		return &backends.UnknownOutcomeError{Err: e}
	default:
		return e
	}
}

// HasCode reports whether the server refused a call with that code.
func HasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}
