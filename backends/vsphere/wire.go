package vsphere

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"

	"github.com/invctl/invctl/backends/vsphere/internal/xmlmemo"
)

// emptyText stands for "" in a request. The API clears a text only when sent an empty element, which govmomi
// leaves out; post removes this word from the encoded request instead.
var emptyText = "empty-" + rand.Text()

// textToSend is the text for a field of a request that is meant to be set, even to nothing.
func textToSend(text string) string {
	if text == "" {
		return emptyText
	}
	return text
}

// post exchanges one SOAP message. govmomi's own round trip can send no empty text, hides the HTTP status, and
// takes no other decoder.
func (c *client) post(ctx context.Context, request, response soap.HasFault) error {
	body, err := xml.Marshal(soap.Envelope{Body: request})
	if err != nil {
		return err
	}
	body = append([]byte(xml.Header), bytes.ReplaceAll(body, []byte(emptyText), nil)...)
	message, err := http.NewRequestWithContext(ctx, http.MethodPost, c.soap.URL().String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	message.Header.Set("Content-Type", `text/xml; charset="utf-8"`)
	message.Header.Set("SOAPAction", "urn:"+vim25.Namespace+"/"+vim25.Version)
	return c.soap.Do(ctx, message, func(answer *http.Response) error { return decodeAnswer(answer, response) })
}

// answerBuffers spares the collector a megabyte or more for each page of VMs.
var answerBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func decodeAnswer(answer *http.Response, into soap.HasFault) error {
	if answer.StatusCode != http.StatusOK && answer.StatusCode != http.StatusInternalServerError { // a fault comes with 500
		return &statusError{code: answer.StatusCode, header: answer.Header}
	}
	document := answerBuffers.Get().(*bytes.Buffer)
	defer answerBuffers.Put(document) // the decoder copies what it keeps
	document.Reset()
	if _, err := document.ReadFrom(answer.Body); err != nil {
		return err
	}
	decoder := xmlmemo.NewDecoder(document.Bytes())
	decoder.TypeFunc = types.TypeFunc()
	if err := decoder.Decode(&soap.Envelope{Body: into}); err != nil {
		return err
	}
	if fault := into.Fault(); fault != nil {
		return soap.WrapSoapFault(fault)
	}
	return nil
}
