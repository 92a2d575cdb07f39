package simulator

import (
	"errors"
	"fmt"
	"strings"
)

const (
	codeNoSuchObject       = 1
	codeUnauthorized       = 2
	codeInvalidCredentials = 3
	codeForbidden          = 5
	codeNoHosts            = 7
	codeInvalidParams      = 10
	codeMissingDrivers     = 11
	codeBadPowerState      = 13
	codeLacksFeature       = 14
	codeAlreadyExists      = 16
	codeVDIInUse           = 17
	codeHostOffline        = 18
	codeBlocked            = 19
	codeFailed             = 21
	codeQuota              = 24
	codeIncorrectState     = 25
	codeOther              = -32000
	codeInvalidRequest     = -32600
	codeUnknownMethod      = -32601
	codeParse              = -32700
)

// Error is a JSON-RPC error, as it is sent.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

type dict = map[string]any

// asError gives an error that has no code of its own the catch-all code.
func asError(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return &Error{Code: codeOther, Message: err.Error(), Data: dict{"name": "Error", "message": err.Error()}}
}

// xapiError is a hypervisor error that xo-server passes on unmapped.
func xapiError(code string, params ...string) error {
	message := code + "(" + strings.Join(params, ", ") + ")"
	return &Error{codeOther, message, dict{"name": "XapiError", "message": message, "code": code, "params": copyOf(params)}}
}

func noSuchObject(id string, types ...string) error {
	data, name := dict{"id": id}, "object"
	if len(types) > 0 {
		data["type"], name = types, strings.Join(types, ",")
	}
	if len(types) == 1 {
		data["type"] = name
	}
	return &Error{codeNoSuchObject, "no such " + name + " " + id, data}
}

func unauthorized() error {
	return &Error{codeUnauthorized, "not enough permissions", dict{"object": dict{}}}
}

func forbidden(operation, reason string) error {
	data := dict{"operation": operation}
	if reason != "" {
		data["reason"] = reason
	}
	return &Error{codeForbidden, "forbidden operation: " + operation, data}
}

func invalidParams(message string) error { return &Error{codeInvalidParams, message, dict{}} }

func badPowerState(machine *vm, expected string) error {
	expected, actual := strings.ToLower(expected), strings.ToLower(machine.PowerState)
	return &Error{
		codeBadPowerState, "VM state is " + actual + " but should be " + expected,
		dict{"objectId": machine.ID, "expected": expected, "actual": actual},
	}
}

func missingDrivers(machine *vm) error {
	return &Error{codeMissingDrivers, "missing PV drivers", dict{"objectId": machine.ID}}
}

func alreadyExists(id, objectType string) error {
	return &Error{codeAlreadyExists, objectType + " already exists", dict{"objectId": id, "objectType": objectType}}
}

func vdiInUse(disk *vdi, operation string) error {
	return &Error{codeVDIInUse, "VDI in use", dict{"objectId": disk.ID, "operation": operation}}
}

var (
	errHotPlug   = xapiError("INTERNAL_ERROR", "the domain did not take the change")
	errSRIOVPlug = xapiError("OPERATION_NOT_ALLOWED", "Network SR-IOV VIF plug/unplug not allowed")
)
