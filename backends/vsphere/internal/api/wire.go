package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"unicode"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/xml"

	"github.com/invctl/invctl/backends/vsphere/internal/soapxml"
)

// emptyText stands for "" in a request. The API clears a text only when sent an empty element, which govmomi
// leaves out; post removes this word from the encoded request instead.
var emptyText = "empty-" + rand.Text()

// TextToSend is the text for a field of a request that is meant to be set, even to nothing.
func TextToSend(text string) string {
	if text == "" {
		return emptyText
	}
	return text
}

// zeroNumber does the same for 0. No number that is meant has this many digits.
const zeroNumber = -7_316_482_905_173_648_291

// NumberToSend is the number for a field of a request that is meant to be set, even to 0.
func NumberToSend(number int64) int64 { return cmp.Or(number, zeroNumber) }

// post exchanges one SOAP message. govmomi's own round trip can send no empty text, hides the HTTP status, and
// takes no other decoder.
func (c *Client) post(ctx context.Context, request, response soap.HasFault) error {
	body, err := xml.Marshal(soap.Envelope{Body: request})
	if err != nil {
		return err
	}
	body = bytes.ReplaceAll(body, []byte(">"+strconv.FormatInt(zeroNumber, 10)+"<"), []byte(">0<"))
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
	err := soapxml.Decode(document.Bytes(), into)
	if _, malformed := errors.AsType[*xml.SyntaxError](err); malformed {
		err = soapxml.Decode(withoutIllegalCharacters(document.Bytes()), into)
	}
	if err != nil {
		return err
	}
	if fault := into.Fault(); fault != nil {
		return soap.WrapSoapFault(fault)
	}
	return nil
}

var characterReference = regexp.MustCompile(`&#(x[0-9a-fA-F]+|[0-9]+);`)

// withoutIllegalCharacters puts U+FFFD for what XML forbids. vCenter passes on whatever bytes a note or a guest's
// variable holds, and one of them would fail the read of all VMs.
func withoutIllegalCharacters(document []byte) []byte {
	isIllegal := func(r rune) bool {
		return r < ' ' && !slices.Contains([]rune("\t\n\r"), r) || r == 0xFFFE || r == 0xFFFF || r > unicode.MaxRune
	}
	document = characterReference.ReplaceAllFunc(document, func(reference []byte) []byte {
		digits, base := string(reference[2:len(reference)-1]), 10
		if digits[0] == 'x' {
			digits, base = digits[1:], 16
		}
		if code, err := strconv.ParseInt(digits, base, 32); err != nil || isIllegal(rune(code)) {
			return []byte(string(unicode.ReplacementChar))
		}
		return reference
	})
	return bytes.Map(func(r rune) rune { // Map also replaces what is not UTF-8
		if isIllegal(r) {
			return unicode.ReplacementChar
		}
		return r
	}, document)
}
