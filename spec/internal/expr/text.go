package expr

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"golang.org/x/text/encoding/ianaindex"
)

// These are Terraform's functions on text that cty lacks.

func onText(change func(string) string) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) { return cty.StringVal(change(args[0].AsString())), nil }, cty.String)
}

func textTest(test func(text, part string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

// asRegexp returns the pattern of a text that stands between slashes.
func asRegexp(text string) (string, bool) {
	if len(text) < 2 || text[0] != '/' || text[len(text)-1] != '/' {
		return "", false
	}
	return text[1 : len(text)-1], true
}

func replace(args []cty.Value) (cty.Value, error) {
	if pattern, ok := asRegexp(args[1].AsString()); ok {
		return stdlib.RegexReplace(args[0], cty.StringVal(pattern), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}

func encoder(transform func([]byte) []byte, write func([]byte) string) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.StringVal(write(transform([]byte(args[0].AsString())))), nil
	}, cty.String)
}

func bytesAsTheyAre(data []byte) []byte { return data }

func digest(algorithm func() hash.Hash) func([]byte) []byte {
	return func(data []byte) []byte {
		h := algorithm()
		h.Write(data)
		return h.Sum(nil)
	}
}

// Gzip compresses data, with no name or time in the header.
func Gzip(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a Buffer takes all
	_ = w.Flush()        // as Terraform does, so that the bytes are the same
	_ = w.Close()
	return out.Bytes()
}

func base64Decode(args []cty.Value) (cty.Value, error) {
	data, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil || !utf8.Valid(data) {
		return cty.NilVal, errors.New("it takes the base64 of UTF-8 text")
	}
	return cty.StringVal(string(data)), nil
}

func textEncodeBase64(args []cty.Value) (cty.Value, error) {
	encoding, err := ianaindex.IANA.Encoding(args[1].AsString())
	if err != nil || encoding == nil {
		return cty.NilVal, fmt.Errorf("%.80q is not an encoding such as UTF-16LE", args[1].AsString())
	}
	data, err := encoding.NewEncoder().Bytes([]byte(args[0].AsString()))
	return cty.StringVal(base64.StdEncoding.EncodeToString(data)), err
}

func uuidV5(args []cty.Value) (cty.Value, error) {
	space, known := map[string]uuid.UUID{"dns": uuid.NameSpaceDNS, "url": uuid.NameSpaceURL, "oid": uuid.NameSpaceOID, "x500": uuid.NameSpaceX500}[args[0].AsString()]
	var err error
	if !known {
		space, err = uuid.Parse(args[0].AsString())
	}
	return cty.StringVal(uuid.NewSHA1(space, []byte(args[1].AsString())).String()), err
}

func compareTimes(args []cty.Value) (cty.Value, error) {
	a, firstErr := time.Parse(time.RFC3339, args[0].AsString())
	b, secondErr := time.Parse(time.RFC3339, args[1].AsString())
	return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(firstErr, secondErr)
}
