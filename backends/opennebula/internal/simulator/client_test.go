package simulator

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func start(t testing.TB, options Options) *Server {
	t.Helper()
	server, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// exchange sends a body to the server, and fails on any status but 200.
func exchange(server *Server, body io.Reader) (string, error) {
	response, err := http.Post(server.URL, "text/xml", body)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("HTTP %d, Retry-After %q", response.StatusCode, response.Header.Get("Retry-After"))
	}
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// post makes a call over HTTP, and returns the response array or a *fault.
func post(server *Server, method string, params ...any) ([]any, error) {
	body := "<methodCall><methodName>" + method + "</methodName><params>"
	for _, p := range params {
		body += "<param>" + encodeValue(p) + "</param>"
	}
	return postXML(server, body+"</params></methodCall>")
}

func postXML(server *Server, body string) ([]any, error) {
	text, err := exchange(server, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	var reply struct {
		Values []wireValue  `xml:"params>param>value>array>data>value"`
		Fault  []wireMember `xml:"fault>value>struct>member"`
	}
	if err := xml.Unmarshal([]byte(text), &reply); err != nil {
		return nil, err
	}
	if reply.Fault != nil {
		return nil, &fault{reply.Fault[0].Value.decode().(int), reply.Fault[1].Value.decode().(string)}
	}
	return decodeAll(reply.Values), nil
}

// must makes a call that has to succeed. Methods have no "one." here.
func must(t testing.TB, server *Server, method string, params ...any) any {
	t.Helper()
	result, err := server.Call("one."+method, params...)
	if err != nil {
		t.Fatalf("%s: %v", method, err)
	}
	return result
}

// expect reads an object over HTTP, and checks the text at a path in it.
func expect(t *testing.T, server *Server, kind string, id int, path, want string) {
	t.Helper()
	response, err := post(server, "one."+kind+".info", Auth, id)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Trim(facts(t, response)[path], `"`); got != want {
		t.Errorf("%s %d: %s is %q, want %q", kind, id, path, got, want)
	}
}
