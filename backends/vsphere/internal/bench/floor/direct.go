package main

import (
	"bytes"
	"context"
	"net/http"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/xml"

	"github.com/invctl/invctl/backends/vsphere/internal/soapxml"
)

// directWire is govmomi's client with invctl's decoder. It sends one request at a time.
type directWire struct {
	*soap.Client
	answer *bytes.Buffer
}

func (w directWire) RoundTrip(ctx context.Context, request, response soap.HasFault) error {
	body, err := xml.Marshal(soap.Envelope{Body: request})
	if err != nil {
		return err
	}
	message, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL().String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	message.Header.Set("Content-Type", `text/xml; charset="utf-8"`)
	message.Header.Set("SOAPAction", "urn:"+vim25.Namespace+"/"+vim25.Version)
	return w.Do(ctx, message, func(answer *http.Response) error {
		w.answer.Reset()
		if _, err := w.answer.ReadFrom(answer.Body); err != nil {
			return err
		}
		if err := soapxml.Decode(w.answer.Bytes(), response); err != nil || response.Fault() == nil {
			return err
		}
		return soap.WrapSoapFault(response.Fault())
	})
}
