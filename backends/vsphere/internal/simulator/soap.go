package simulator

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"
)

const (
	envelopeStart = xml.Header + `<soapenv:Envelope xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/"` +
		` xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><soapenv:Body>`
	envelopeEnd = `</soapenv:Body></soapenv:Envelope>`
)

// fault is an error as vCenter reports it: a typed fault and a sentence.
type fault struct {
	kind    types.BaseMethodFault
	message string
}

func (f *fault) Error() string { return f.message }

func refuse(kind types.BaseMethodFault, format string, args ...any) error {
	return &fault{kind, fmt.Sprintf(format, args...)}
}

func invalidArgument(property string) error {
	return refuse(&types.InvalidArgument{InvalidProperty: property}, "A specified parameter was not correct: %s", property)
}

func notSupported(why string) error {
	return refuse(&types.NotSupported{}, "The operation is not supported on the object: %s.", why)
}

func invalidState(why string) error {
	return refuse(&types.InvalidState{}, "The operation is not allowed in the current state: %s.", why)
}

func notFound(what string) error {
	return refuse(&types.NotFound{}, "The object or item referred to could not be found: %s.", what)
}

func objectNotFound(ref reference) error {
	return refuse(&types.ManagedObjectNotFound{Obj: ref}, "The object 'vim.%s' has already been deleted or has not been completely created", ref)
}

func inUse(ref reference, name string) error {
	return refuse(&types.ResourceInUse{Type: ref.Type, Name: name}, "The resource '%s' is in use.", name)
}

func concurrentAccess() error {
	return refuse(&types.ConcurrentAccess{}, "Cannot complete operation due to concurrent modification by another operation.")
}

func notAuthenticated(ref reference) error {
	kind := &types.NotAuthenticated{NoPermission: types.NoPermission{Object: &ref, PrivilegeId: "System.View"}}
	return refuse(kind, "The session is not authenticated.")
}

func localize(err error) types.LocalizedMethodFault {
	known := &fault{kind: &types.SystemError{Reason: err.Error()}}
	errors.As(err, &known)
	return types.LocalizedMethodFault{Fault: known.kind, LocalizedMessage: err.Error()}
}

// reply is an encoded SOAP response, which no longer refers to the inventory.
type reply struct {
	status int
	body   []byte
}

func (r reply) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(r.body)))
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // the client may have gone
}

func encodeReply(method string, result any, err error) reply {
	if err != nil {
		return encodeFault(err)
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, `%s<%sResponse xmlns="urn:vim25">`, envelopeStart, method)
	if err := encodeResult(xml.NewEncoder(&out), result); err != nil {
		return encodeFault(err)
	}
	fmt.Fprintf(&out, `</%sResponse>%s`, method, envelopeEnd)
	return reply{http.StatusOK, out.Bytes()}
}

// encodeResult names the type of each event, as their list is declared by the base type.
func encodeResult(encoder *xml.Encoder, result any) (err error) {
	start := xml.StartElement{Name: xml.Name{Local: "returnval"}}
	switch result := result.(type) {
	case nil:
	case []types.BaseEvent:
		for _, event := range result {
			start.Attr = []xml.Attr{{Name: xml.Name{Local: "xsi:type"}, Value: reflect.TypeOf(event).Elem().Name()}}
			err = errors.Join(err, encoder.EncodeElement(event, start))
		}
	default:
		err = encoder.EncodeElement(result, start)
	}
	return err
}

func encodeFault(cause error) reply {
	localized := localize(cause)
	kind := reflect.TypeOf(localized.Fault).Elem().Name()
	var out bytes.Buffer
	out.WriteString(envelopeStart + `<soapenv:Fault><faultcode>ServerFaultCode</faultcode><faultstring>`)
	err := xml.EscapeText(&out, []byte(localized.LocalizedMessage))
	out.WriteString(`</faultstring><detail>`)
	err = errors.Join(err, xml.NewEncoder(&out).EncodeElement(localized.Fault, xml.StartElement{
		Name: xml.Name{Space: "urn:vim25", Local: kind + "Fault"},
		Attr: []xml.Attr{{Name: xml.Name{Local: "xsi:type"}, Value: kind}},
	}))
	if err != nil {
		return reply{http.StatusInternalServerError, []byte(err.Error())}
	}
	out.WriteString(`</detail></soapenv:Fault>` + envelopeEnd)
	return reply{http.StatusInternalServerError, out.Bytes()}
}

// sent says whether the request has an element at the path below its method. Decoding loses the difference between an
// empty string, which clears a field, and an absent one, which keeps it.
func (c *call) sent(path ...string) bool {
	want := append([]string{"Envelope", "Body", c.method.Name}, path...)
	decoder := xml.NewDecoder(bytes.NewReader(c.body))
	var open []string
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		switch element := token.(type) {
		case xml.StartElement:
			if open = append(open, element.Name.Local); slices.Equal(open, want) {
				return true
			}
		case xml.EndElement:
			open = open[:len(open)-1]
		}
	}
}
