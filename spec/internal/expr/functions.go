package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"path"
	"strings"
	"sync"

	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functions are Terraform's pure ones, apart from try and can. docs/expressions.md lists them.
var functions = sync.OnceValue(func() map[string]function.Function {
	return map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc, "max": stdlib.MaxFunc,
		"min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc, "signum": stdlib.SignumFunc, "sum": define(sum, anything),

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
		"join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
		"replace": define(replace, cty.String, cty.String, cty.String), "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
		"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
		"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"startswith": textTest(strings.HasPrefix), "endswith": textTest(strings.HasSuffix), "strcontains": textTest(strings.Contains),
		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "timecmp": define(compareTimes, cty.String, cty.String),
		"basename": onText(path.Base), "dirname": onText(path.Dir),

		"alltrue": define(allTrue, cty.List(cty.Bool)), "anytrue": define(anyTrue, cty.List(cty.Bool)), "chunklist": stdlib.ChunklistFunc,
		"coalesce": defineVariadic(coalesce, anything), "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
		"flatten": stdlib.FlattenFunc, "index": define(index, anything, anything), "keys": stdlib.KeysFunc, "length": define(length, anything),
		"lookup": defineVariadic(lookUp, anything, anything, cty.String), "merge": stdlib.MergeFunc, "one": define(one, anything),
		"matchkeys": define(matchKeys, cty.List(anything), cty.List(anything), cty.List(anything)), "range": stdlib.RangeFunc,
		"reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
		"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
		"transpose": define(transpose, cty.Map(cty.List(cty.String))), "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"base64decode": define(base64Decode, cty.String), "base64encode": encoder(bytesAsTheyAre, base64.StdEncoding.EncodeToString),
		"base64gzip": encoder(Gzip, base64.StdEncoding.EncodeToString), "csvdecode": stdlib.CSVDecodeFunc,
		"jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc, "yamldecode": ctyyaml.YAMLDecodeFunc, "yamlencode": ctyyaml.YAMLEncodeFunc,
		"urlencode": onText(url.QueryEscape), "textencodebase64": define(textEncodeBase64, cty.String, cty.String), "uuidv5": define(uuidV5, cty.String, cty.String),

		"md5": encoder(digest(md5.New), hex.EncodeToString), "sha1": encoder(digest(sha1.New), hex.EncodeToString),
		"sha256": encoder(digest(sha256.New), hex.EncodeToString), "base64sha256": encoder(digest(sha256.New), base64.StdEncoding.EncodeToString),
		"sha512": encoder(digest(sha512.New), hex.EncodeToString), "base64sha512": encoder(digest(sha512.New), base64.StdEncoding.EncodeToString),

		"cidrhost": define(cidrHost, cty.String, cty.Number), "cidrnetmask": define(cidrNetmask, cty.String),
		"cidrsubnet": define(cidrSubnet, cty.String, cty.Number, cty.Number), "cidrsubnets": defineVariadic(cidrSubnets, cty.Number, cty.String),

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
		"tolist": stdlib.MakeToFunc(cty.List(anything)), "tomap": stdlib.MakeToFunc(cty.Map(anything)), "toset": stdlib.MakeToFunc(cty.Set(anything)),
		"sensitive": define(itself, anything), "nonsensitive": define(itself, anything),
	}
})

const (
	readsNoFile = "an expression reads no file. Give the template that file under with, as {file: PATH} or {template: PATH}"
	isNotPure   = "a plan must come out the same each time, so pass the value in with --var"
)

// leftOut says why some of Terraform's best-known functions are missing.
var leftOut = map[string]string{
	"file": readsNoFile, "filebase64": readsNoFile, "fileexists": readsNoFile, "fileset": readsNoFile, "templatefile": readsNoFile,
	"templatestring": readsNoFile,
	"timestamp":      isNotPure, "plantimestamp": isNotPure, "uuid": isNotPure, "bcrypt": isNotPure,
}

var anything = cty.DynamicPseudoType

type implementation func(args []cty.Value) (cty.Value, error)

// define makes a function of arguments that are known and not null.
func define(impl implementation, params ...cty.Type) function.Function {
	return function.New(specOf(impl, params))
}

// defineVariadic takes any number of further arguments, which may be null.
func defineVariadic(impl implementation, further cty.Type, params ...cty.Type) function.Function {
	spec := specOf(impl, params)
	spec.VarParam = &function.Parameter{Name: "further", Type: further, AllowNull: further == anything, AllowDynamicType: true}
	return function.New(spec)
}

func specOf(impl implementation, params []cty.Type) *function.Spec {
	spec := &function.Spec{Type: function.StaticReturnType(anything), Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) }}
	for i, t := range params {
		spec.Params = append(spec.Params, function.Parameter{Name: []string{"first", "second", "third"}[i], Type: t})
	}
	return spec
}

func itself(args []cty.Value) (cty.Value, error) { return args[0], nil }
