package simulator

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// XML-RPC fault codes.
const (
	faultEncoding   = -500
	faultType       = -501
	faultUnreadable = -503
	faultMethod     = -506
)

// Error codes of oned.
const (
	codeAuthentication = 256
	codeAuthorization  = 512
	codeMissing        = 1024
	codeAction         = 2048
	codeArgument       = 4096
	codeInternal       = 8192
	codeAllocate       = 16384
)

// fault is an error of the XML-RPC layer.
type fault struct {
	code    int
	message string
}

func (f *fault) Error() string { return fmt.Sprintf("%s (fault %d)", f.message, f.code) }

// failure is an error of oned, which travels as an ordinary response.
type failure struct {
	code, id int
	message  string
}

func (f *failure) Error() string { return f.message }

func fail(code int, format string, args ...any) error {
	return &failure{code, -1, fmt.Sprintf(format, args...)}
}

func refuse(format string, args ...any) error  { return fail(codeAction, format, args...) }
func invalid(format string, args ...any) error { return fail(codeInternal, format, args...) }

// request holds parameters of the types int, int64 (i8), bool, string, []any and map[string]any; nil is any other.
type request struct {
	method string
	params []any
}

type wireValue struct {
	Text    string       `xml:",chardata"`
	String  *string      `xml:"string"`
	Int     *int32       `xml:"int"`
	I4      *int32       `xml:"i4"`
	I8      *int64       `xml:"i8"`
	Boolean *bool        `xml:"boolean"`
	Array   *wireArray   `xml:"array"`
	Members []wireMember `xml:"struct>member"`
	Other   *struct{}    `xml:",any"`
}

type wireArray struct {
	Values []wireValue `xml:"data>value"`
}

type wireMember struct {
	Name  string    `xml:"name"`
	Value wireValue `xml:"value"`
}

func (v wireValue) decode() any {
	switch {
	case v.String != nil:
		return *v.String
	case v.Int != nil:
		return int(*v.Int)
	case v.I4 != nil:
		return int(*v.I4)
	case v.I8 != nil:
		return *v.I8
	case v.Boolean != nil:
		return *v.Boolean
	case v.Array != nil:
		return decodeAll(v.Array.Values)
	case v.Members != nil:
		members := map[string]any{}
		for _, member := range v.Members {
			members[member.Name] = member.Value.decode()
		}
		return members
	case v.Other != nil:
		return nil
	}
	return v.Text
}

func decodeAll(values []wireValue) []any {
	decoded := make([]any, len(values))
	for i, v := range values {
		decoded[i] = v.decode()
	}
	return decoded
}

func decodeRequest(body []byte) (request, error) {
	var call struct {
		XMLName xml.Name    `xml:"methodCall"`
		Method  string      `xml:"methodName"`
		Params  []wireValue `xml:"params>param>value"`
	}
	if err := xml.Unmarshal(body, &call); err != nil {
		return request{}, err
	}
	params := decodeAll(call.Params)
	if beyondBMP(fmt.Sprint(params...)) {
		return request{}, errors.New("a string contains a character not in the Basic Multilingual Plane")
	}
	return request{call.Method, params}, nil
}

// beyondBMP finds the characters that oned's XML-RPC library can neither read nor write.
func beyondBMP(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r > 0xFFFF })
}

func multicallEntries(req request) (entries []request, ok bool) {
	if len(req.params) != 1 {
		return nil, false
	}
	items, ok := req.params[0].([]any)
	for _, item := range items {
		members, _ := item.(map[string]any)
		method, named := members["methodName"].(string)
		params, listed := members["params"].([]any)
		ok = ok && named && listed
		entries = append(entries, request{method, params})
	}
	return entries, ok
}

// response is what oned sends for a method's outcome: an array or a *fault.
func response(method string, result any, err error) any {
	if f, ok := errors.AsType[*failure](err); ok {
		return []any{false, "[" + method + "] " + f.message, f.code, f.id, int64(-1)}
	}
	if err != nil {
		return err
	}
	if text, ok := result.(string); ok && beyondBMP(text) {
		return &fault{faultEncoding, "The response contains a character not in the Basic Multilingual Plane"}
	}
	return []any{true, result, 0}
}

var escapeXML = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#x0d;").Replace

func encodeResponse(reply any) string {
	before, after := "<params>\r\n<param>", "</param>\r\n</params>"
	if _, failed := reply.(*fault); failed {
		before, after = "<fault>\r\n", "\r\n</fault>"
	}
	return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<methodResponse>\r\n" +
		before + encodeValue(reply) + after + "\r\n</methodResponse>\r\n"
}

func encodeValue(v any) string {
	var name, content string
	switch v := v.(type) {
	case bool:
		name, content = "boolean", strconv.Itoa(bit(v))
	case int:
		name, content = "i4", strconv.Itoa(v)
	case int64:
		name, content = "i8", strconv.FormatInt(v, 10)
	case string:
		name, content = "string", escapeXML(v)
	case []any:
		var items strings.Builder
		for _, item := range v {
			items.WriteString(encodeValue(item) + "\r\n")
		}
		name, content = "array", "<data>\r\n"+items.String()+"</data>"
	case *fault:
		name, content = "struct", "\r\n<member><name>faultCode</name>\r\n"+encodeValue(v.code)+
			"</member>\r\n<member><name>faultString</name>\r\n"+encodeValue(v.message)+"</member>\r\n"
	}
	return "<value><" + name + ">" + content + "</" + name + "></value>"
}

func bit(on bool) int {
	if on {
		return 1
	}
	return 0
}
