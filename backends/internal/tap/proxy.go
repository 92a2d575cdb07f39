package tap

import (
	"crypto/tls"
	"net"
	"net/http"
)

var faultNames = [...]string{
	None: "none", Refuse: "refusal", Busy: "503 before", LoseReply: "lost reply", Ignore: "ignored",
	BusyAfter: "503 after", BadGateway: "502 before", BadGatewayAfter: "502 after",
	ResetConnection: "reset", Hang: "hang before", HangAfter: "hang after",
}

func (f Fault) String() string { return faultNames[f] }

// Unserved reports whether the call is stopped on its way to the server.
func (f Fault) Unserved() bool {
	return f == Busy || f == BadGateway || f == ResetConnection || f == Hang
}

// Unanswered reports whether the client gets something else than the server's own answer.
func (f Fault) Unanswered() bool { return f != None && f != Refuse && f != Ignore }

// Answer ends an HTTP request as an Unanswered fault does. The request's body must have been read,
// or a hang cannot see the client leave.
func (f Fault) Answer(w http.ResponseWriter, r *http.Request) {
	switch f {
	case Busy, BusyAfter:
		w.Header().Set("Retry-After", "0")
		http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
		return
	case BadGateway, BadGatewayAfter:
		http.Error(w, "Bad Gateway", http.StatusBadGateway)
		return
	case ResetConnection:
		reset(w)
	case Hang, HangAfter:
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler) // net/http's way to drop a connection
}

func reset(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // HTTP/2, where aborting the handler resets the stream
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // if that fails, the connection is merely closed
	}
	_ = conn.Close()
}
