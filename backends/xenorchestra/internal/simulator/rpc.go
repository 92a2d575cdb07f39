package simulator

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"github.com/invctl/invctl/backends/internal/tap"
)

type envelope struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

// request is a call whose caller, parameters and object IDs have passed their checks.
type request struct {
	args
	session *session
	user    *user // nil before sign-in
}

func (r request) isAdmin() bool { return r.user != nil && r.user.Permission == permissionAdmin }

func (s *Server) answer(sock *socket, message []byte) {
	call, params, err := parseRequest(message)
	if err != nil {
		sock.send(reply(call.ID, nil, err))
		return
	}
	if call.ID == nil {
		return // xo-server ignores notifications
	}
	m := methods[call.Method]
	fault := s.Observe(m.describe(call.Method, params))
	var result json.RawMessage
	switch {
	case fault == tap.Refuse:
		err = xapiError("INTERNAL_ERROR", "the call was refused")
	case fault == tap.Busy:
		err = xapiError("TOO_BUSY")
	case fault.Unserved():
	case fault == tap.Ignore && m.write:
		result = encode(m.pretend(params))
	default:
		s.transact(func() { result, err = s.world.dispatch(&sock.session, call.Method, params) })
	}
	switch fault {
	case tap.LoseReply, tap.ResetConnection:
		s.drop(sock)
	case tap.BusyAfter:
		_ = sock.conn.Close(websocket.StatusTryAgainLater, "") // the client may have left
	case tap.BadGateway, tap.BadGatewayAfter:
		_ = sock.conn.Close(websocket.StatusBadGateway, "")
	case tap.Hang, tap.HangAfter:
		sock.stalled.Store(true)
	default:
		sock.send(reply(call.ID, result, err))
	}
}

func parseRequest(message []byte) (envelope, args, error) {
	var call envelope
	if !json.Valid(message) {
		return call, nil, &Error{Code: codeParse, Message: "invalid JSON"}
	}
	if json.Unmarshal(message, &call) != nil || call.Version != "2.0" || call.Method == "" {
		return call, nil, &Error{Code: codeInvalidRequest, Message: "invalid JSON-RPC request"}
	}
	params := args{}
	if call.Params != nil && (json.Unmarshal(call.Params, &params) != nil || params == nil) {
		return call, nil, &Error{Code: codeInvalidRequest, Message: "params must be an object"}
	}
	return call, params, nil
}

// reply joins the parts as they are: encoding a whole inventory again would dominate a benchmark.
func reply(id, result json.RawMessage, err error) []byte {
	key := "result"
	if err != nil {
		key, result = "error", encode(asError(err))
	}
	return slices.Concat(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%q:`, encode(id), key), result, []byte("}"))
}

func (w *world) dispatch(sess *session, name string, params args) (json.RawMessage, error) {
	m, known := methods[name]
	if !known {
		return nil, &Error{Code: codeUnknownMethod, Message: "method not found: " + name, Data: name}
	}
	r := request{args: params, session: sess, user: find[*user](w.stored, sess.userID)}
	if (m.access != anyone && r.user == nil) || (m.access < signedIn && !r.isAdmin() && (m.access != byACL || !w.permits(name, r))) {
		return nil, unauthorized()
	}
	if err := m.checkParams(params); err != nil {
		return nil, err
	}
	if err := w.resolveAll(params, m.resolve); err != nil {
		return nil, err
	}
	result, err := m.run(w, r)
	if err != nil {
		if asError(err).Code == codeOther && !r.isAdmin() {
			return nil, errors.New("unknown error from the peer")
		}
		return nil, err
	}
	if raw, ok := result.(json.RawMessage); ok {
		return raw, nil
	}
	return encode(result), nil
}

// describe never reports a value that could be a secret: only IDs, the method's detail parameter and booleans.
func (m method) describe(name string, params args) tap.Call {
	call := tap.Call{Method: name, Write: m.write}
	var others []string
	for _, key := range sortedKeys(params) {
		flag, isFlag := params[key].(bool)
		switch {
		case key == "id" || key == "vm" || key == "object":
			call.Target = cmp.Or(call.Target, params.text(key))
		case isFlag:
			others = append(others, fmt.Sprintf("%s=%t", key, flag))
		default:
			others = append(others, key)
		}
	}
	call.Detail = strings.Join(others, ",")
	if m.detail != "" {
		call.Detail = params.text(m.detail)
	}
	return call
}

// encode is for the simulator's own records and for decoded JSON, which always encode.
func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// decode is for what encode wrote.
func decode[T any](data json.RawMessage) T {
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		panic(err)
	}
	return value
}
