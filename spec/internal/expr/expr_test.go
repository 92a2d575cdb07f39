package expr

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/invctl/invctl/spec/internal/tree"
)

type names struct{ *tree.Node }

func (n names) List() []string                { return n.Keys() }
func (n names) Get(name, _ string) *tree.Node { return n.Node.Get(name) }

func parse(text string) names {
	return names{tree.Chunk{Text: []byte(text)}.Parse(func(_ tree.Position, message string) { panic(message) })}
}

var scope = parse(`var: {n: 2, quoted: "2", mode: 0640, version: 1.10, half: 0.5, on: true, yes: yes, none: null, env: prod,
  ports: [80, 443], sizes: {small: {cpus: 1}, large: {cpus: 4, tags: [a]}}, "a.b": dotted}`)

func newEvaluator() *Evaluator {
	return &Evaluator{Declared: func(name string) bool { return name == "var" }, Suggest: func(word string, known []string) string {
		if i := slices.IndexFunc(known, func(k string) bool { return len(word) > 2 && strings.HasPrefix(k, word) }); i >= 0 {
			return "; did you mean " + known[i]
		}
		return ""
	}}
}

func evaluate(text string, in Names) (*tree.Node, error) {
	e := newEvaluator()
	program, err := e.Compile(text)
	if err != nil {
		return nil, err
	}
	return e.Value(program, in, tree.Position{})
}

// show writes a node as JSON would, but for the quotes of keys.
func show(n *tree.Node) string {
	var items []string
	switch n.Kind {
	case tree.Scalar:
		if IsLiteral(n) {
			return n.Text
		}
		return fmt.Sprintf("%q", n.Text)
	case tree.List:
		for _, item := range n.Items {
			items = append(items, show(item))
		}
		return "[" + strings.Join(items, ",") + "]"
	case tree.Map:
		for key, value := range n.Entries() {
			items = append(items, key.Text+":"+show(value))
		}
		return "{" + strings.Join(items, ",") + "}"
	}
	return n.Kind.String()
}

var values = map[string]string{
	`[var.n, var.quoted, var.mode, var.version, var.half, var.on, var.yes, var.none]`: `[2,"2","0640","1.10",0.5,true,"yes",null]`,

	`var.sizes[var.env == "prod" ? "large" : "small"].cpus * 2`: `8`,
	`var["a.b"]`:                                          `"dotted"`,
	`var.ports[1] + var.ports.0`:                          `523`,
	`var.quoted + 1`:                                      `3`,
	`1 / 8`:                                               `0.125`,
	`"${var.mode}-${var.n}"`:                              `"0640-2"`,
	`var.none == null ? "-" : var.none.x`:                 `"-"`,
	`var.none != null && var.none.x == 1`:                 `false`,
	`var.on ? 1 : "a"`:                                    `"1"`,
	`var.on ? var.sizes.small : var.ports`:                `{cpus:1}`,
	`split(",", "a,b") == ["a", "b"]`:                     `true`,
	`var.sizes.small != {cpus = 1, ram = 2}`:              `true`,
	`{for k, v in var.sizes : k => v.cpus if v.cpus > 1}`: `{large:4}`,
	`[for var in var.ports : var + 1]`:                    `[81,444]`,
	`values(var.sizes)[*].cpus`:                           `[4,1]`,
	`{(var.env) = 1, env = 2, "${var.n}" = 3}`:            `{2:3,env:2,prod:1}`,
	`try(var.sizes.small.tags, var.sizes.missing, [])`:    `[]`,
	`[can(var.sizes.missing), can(var.none)]`:             `[false,true]`,
	`max(var.ports...)`:                                   `443`,
	`"%{ for p in var.ports ~} ${p};%{ endfor }"`:         `"80;443;"`,

	// The results that Terraform's documentation gives, or that follow from its words.
	`[abs(-12.4), ceil(5.1), floor(4.9), log(16, 2), min(12, 3), parseint("FF", 16), pow(3, 2), signum(-13)]`: `[12.4,6,4,4,3,255,9,-1]`,

	`sum([10, 13, 6, 4.5])`:                                                                        `33.5`,
	`[chomp("a\r\n\n"), lower("A"), upper("a")]`:                                                   `["a","a","A"]`,
	`[strrev("ab"), title("a b"), substr("abcd", 1, -1)]`:                                          `["ba","A B","bcd"]`,
	`[trim("?a!", "!?"), trimspace(" a\n")]`:                                                       `["a","a"]`,
	`[trimprefix("ab", "a"), trimsuffix("ab", "b")]`:                                               `["b","a"]`,
	`[startswith("ab", "a"), endswith("ab", "a")]`:                                                 `[true,false]`,
	`strcontains("abc", "b")`:                                                                      `true`,
	`format("%s-%02d %q %v", "web", 3, "a", [1])`:                                                  `"web-03 \"a\" [1]"`,
	`formatlist("%s:%d", ["a", "b"], 1)`:                                                           `["a:1","b:1"]`,
	`indent(2, "a\nb")`:                                                                            `"a\n  b"`,
	`join(", ", var.ports)`:                                                                        `"80, 443"`,
	`[regex("[a-z]+", "1ab2"), regexall("\\d", "1a2")]`:                                            `["ab",["1","2"]]`,
	`replace("1 + 2 + 3", "+", "-")`:                                                               `"1 - 2 - 3"`,
	`replace("hello world", "/w(.*)d/", "$1")`:                                                     `"hello orl"`,
	`formatdate("YYYY-MM", timeadd("2017-11-30T23:00:00Z", "2h"))`:                                 `"2017-12"`,
	`[alltrue(["true", true]), alltrue([]), anytrue([false, true]), anytrue([])]`:                  `[true,true,true,false]`,
	`chunklist(["a", "b", "c"], 2)`:                                                                `[["a","b"],["c"]]`,
	`[coalesce("", null, "b"), coalesce(1, 2), coalesce(1, "hello")]`:                              `["b",1,"1"]`,
	`[coalescelist([], ["c"]), compact(["a", "", null])]`:                                          `[["c"],["a"]]`,
	`concat(["a"], [], [1])`:                                                                       `["a",1]`,
	`[contains(var.ports, 80), contains(["a", 1], "b")]`:                                           `[true,false]`,
	`[distinct(["a", "b", "a"]), element(["a", "b", "c"], 4)]`:                                     `[["a","b"],"b"]`,
	`flatten([["a"], [], [["c"]]])`:                                                                `["a","c"]`,
	`[index(["a", "b"], "b"), keys(var.sizes)]`:                                                    `[1,["large","small"]]`,
	`[length("👾🕹️"), length({a = 1}), length([])]`:                                                 `[2,1,0]`,
	`[lookup({a = 1}, "a"), lookup({a = 1}, "c", "?"), lookup({}, "c", null)]`:                     `[1,"?",null]`,
	`matchkeys(["i-1", "i-2", "i-3"], ["west", "east", "east"], ["east"])`:                         `["i-2","i-3"]`,
	`merge({a = 1, b = 1}, null, {b = [2]})`:                                                       `{a:1,b:[2]}`,
	`[one([]), one(["a"]), range(1, 4), reverse([1, 2])]`:                                          `[null,"a",[1,2,3],[2,1]]`,
	`[setunion(["b"], ["a"]), setintersection(["a", "b"], ["b"]), setsubtract(["a", "b"], ["b"])]`: `[["a","b"],["b"],["a"]]`,
	`setproduct(["a", "b"], [1])`:                                                                  `[["a",1],["b",1]]`,
	`[slice(["a", "b", "c"], 1, 2), sort(["e", "d"])]`:                                             `[["b"],["d","e"]]`,
	`transpose({a = ["1", "2"], b = ["2"]})`:                                                       `{1:["a"],2:["a","b"]}`,
	`zipmap(["a", "b"], [1, 2])`:                                                                   `{a:1,b:2}`,
	`[base64encode("Hello World"), base64decode("SGVsbG8gV29ybGQ=")]`:                              `["SGVsbG8gV29ybGQ=","Hello World"]`,
	`csvdecode("a,b\n1,2")`:                                                                        `[{a:"1",b:"2"}]`,
	`[jsondecode("{\"a\": [1, null]}"), jsonencode({a = "<", b = var.mode})]`:                      `[{a:[1,null]},"{\"a\":\"\\u003c\",\"b\":\"0640\"}"]`,
	`[yamldecode("a: [1, b]"), yamlencode({a = [1, "b"]})]`:                                        `[{a:[1,"b"]},"\"a\":\n- 1\n- \"b\"\n"]`,
	`urlencode("Hello World!")`:                                                                    `"Hello+World%21"`,
	`[md5("hello world"), sha1("hello world")]`:                                                    `["5eb63bbbe01eeed093cb22bb8f5acdc3","2aae6c35c94fcfb415dbe95f408b9ce91ee846ed"]`,
	`[for f in [sha256("hello world"), sha512("hello world"), base64sha256("hello world"), base64sha512("hello world")] : substr(f, 0, 8)]`: `["b94d27b9","309ecc48","uU0nuZNN","MJ7MSJwS"]`,
	`[tobool("true"), tonumber("1"), tostring(1), tostring(null)]`:                                                                          `[true,1,"1",null]`,
	`[tolist(["a", 1]), tomap({a = 1, b = "x"}), toset(["c", "b", "c"])]`:                                                                   `[["a","1"],{a:"1",b:"x"},["b","c"]]`,

	`[cidrhost("10.12.112.0/20", 268), cidrhost("10.12.112.7/20", -2)]`:          `["10.12.113.12","10.12.127.254"]`,
	`cidrhost("fd00:fd12:3456:7890:00a2::/72", 34)`:                              `"fd00:fd12:3456:7890::22"`,
	`cidrnetmask("172.16.0.0/12")`:                                               `"255.240.0.0"`,
	`[cidrsubnet("172.16.0.0/12", 4, 2), cidrsubnet("10.1.2.0/24", 4, 15)]`:      `["172.18.0.0/16","10.1.2.240/28"]`,
	`cidrsubnet("fd00:fd12:3456:7890::/56", 16, 162)`:                            `"fd00:fd12:3456:7800:a200::/72"`,
	`cidrsubnets("10.1.0.0/16", 4, 4, 8, 4)`:                                     `["10.1.0.0/20","10.1.16.0/20","10.1.32.0/24","10.1.48.0/20"]`,
	`base64gzip("test")`:                                                         `"H4sIAAAAAAAA/ypJLS4BAAAA//8BAAD//wx+f9gEAAAA"`,
	`textencodebase64("Hello World", "UTF-16LE")`:                                `"SABlAGwAbABvACAAVwBvAHIAbABkAA=="`,
	`uuidv5("dns", "www.terraform.io")`:                                          `"a5008fae-b28c-5ba5-96cd-82b4c53552d6"`,
	`[basename("a/b.txt"), dirname("a/b.txt"), sensitive(1), nonsensitive("a")]`: `["b.txt","a",1,"a"]`,
	`timecmp("2017-11-22T01:00:00Z", "2017-11-22T00:00:00-01:00")`:               `0`,
	`try(var.yes && var.on, false) && !(var.yes ? false : true)`:                 `true`,
	`try(var[var.env], "by a computed key")`:                                     `"by a computed key"`,
}

func TestValues(t *testing.T) {
	for text, want := range values {
		if got, err := evaluate("${"+text+"}", scope); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if show(got) != want {
			t.Errorf("%s: got %s, want %s", text, show(got), want)
		}
	}
}

func TestEveryFunctionIsTestedAndDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	tested := strings.Join(slices.Collect(maps.Keys(values)), " ")
	for name := range functions() {
		if !strings.Contains(tested, name+"(") || !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("%s lacks a test, or is not in the page", name)
		}
	}
}

// A field that is compared may hold gzip's output. If Go ever compresses otherwise, that shows as a change in users' plans.
func TestGzipStaysTheSame(t *testing.T) {
	if got := base64.StdEncoding.EncodeToString(Gzip([]byte(strings.Repeat("#cloud-config\npackages: [a, b]\n", 9)))); got != "H4sIAAAAAAAA/1JOzskvTdFNzs9Ly0znKkhMzk5MTy22UohO1FFIiuUaqdIAAAAA//8BAAD///EQfdgXAQAA" {
		t.Errorf("got %s", got)
	}
}

// In each of these, ‸ is where the error must point.
var failures = map[string]string{
	`${try(var‸.missing, false)}`:              `var has no "missing"; declare it`,
	`${‸var.sizes == "large"}`:                 "this compares a map with text",
	`${‸contains([var.sizes], "large")}`:       "this compares a map with text",
	`${‸contains([var.ports], ["80", "443"])}`: "this compares a number with text",
	`${can(‸index(var.ports, "80"))}`:          "this compares a number with text",
	`${‸log(-1, 2)}`:                           "it cannot work with these arguments",
	`%{‸http_code}`:                            "write %%{ for a literal %{",
	`${‸var.quoted == 2}`:                      "this compares text with a number",
	`${try(‸var.yes != true, false)}`:          "this compares text with a boolean",
	`${‸[var.n] == ["2"]}`:                     "this compares a number with text",
	`${‸contains(var.ports, "80")}`:            "this compares a number with text",
	`${‸contains(["a", 2], "2")}`:              "this compares a number with text",
	`${‸var.none && true}`:                     "invalid operand: it is null",
	`${‸var.env ? 1 : 2}`:                      "it must be true or false, and is text",
	`a ${var.sizes‸.lar.cpus}`:                 `var.sizes has no "lar"; did you mean large`,
	`${var.ports‸[2]}`:                         `var.ports has 2 items, counted from 0, and no "2"`,
	`${var.env‸.x}`:                            `var.env is a single value, so it has no "x"`,
	`${var.sizes[‸var.none]}`:                  "a key is text or a number, not null",
	`${true ? 1 : ‸HOME}`:                      `there is no "HOME" here: the names are var; write $${ for a literal ${`,
	`${‸cidrho("a", 1)}`:                       `there is no function "cidrho"; did you mean cidrhost`,
	`${‸file("a")}`:                            "an expression reads no file",
	`${‸timestamp()}`:                          "the same each time",
	`a ${‸var.ports}`:                          "it is a list; join or jsonencode",
	`a ${‸var.none}`:                           "it is null",
	`${var.n‸:-2}`:                             "write try(VALUE, FALLBACK)",
	`${var.n?‸}`:                               "write try(VALUE, null)",
	`${‸1 / 0}`:                                "division by zero",
	`${‸1e999999999}`:                          "too large",
	`${‸format("%d", "1e999999999")}`:          "too large",
	`${‸cidrhost("192.0.2.0/24", 256)}`:        "192.0.2.0/24 has no host number 256",
	`${‸cidrhost("192.0.2.0", 1)}`:             "is not a network such as",
	`${‸cidrsubnet("192.0.2.0/24", 9, 0)}`:     "can grow by 0 to 8 bits",
	`${‸cidrsubnet("192.0.2.0/24", 1, 2)}`:     "has no /25 subnet number 2",
	`${‸cidrsubnets("10.0.0.0/8", 2, 1, 2)}`:   "no room for a further /10 after 2",
	`${‸cidrnetmask("2001:db8::/32")}`:         "only an IPv4 network",
	`${‸one([1, 2])}`:                          "more than one",
}

func TestErrors(t *testing.T) {
	for text, want := range failures {
		before, after, _ := strings.Cut(text, "‸")
		_, err := evaluate(before+after, scope)
		if located, ok := errors.AsType[*Error](err); !ok || located.Offset != len(before) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %#v, want %s", text, err, want)
		}
	}
}

func TestAnErrorNeverQuotesThePasswordOfAURL(t *testing.T) {
	if _, err := evaluate(`${cidrhost("https://ops:hunter2@vc", 1)}`, scope); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestRenderOutlinesWhatIsNotKnown(t *testing.T) {
	hole := tree.Unknown()
	hole.Text = "secret"
	in := names{scope.With("token", hole)}
	for text, want := range map[string]string{
		`${var.n}`:                   "2",
		`$${a} %%{b} $HOME ${token}`: "${a} %{b} $HOME ${secret}",
		`%{ for p in var.ports }${p}=${token} %{ endfor }`: "80=${secret} 443=${secret} ",
		`${cidrhost("${token}/24", var.n)}`:                `${cidrhost("${token}/24", var.n)}(secret)(2)`,
		`%{ if token == "" }${var.env}%{ endif }`:          `${%{ if token == "" }${var.env}%{ endif }}(secret)(prod)`,
		`${jsonencode([token, var.sizes.small])}`:          `${jsonencode([token, var.sizes.small])}(secret)((cpus)(1))`,
	} {
		e := newEvaluator()
		program, err := e.Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := e.Render(program, in); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

// runaways would each take minutes, or many GiB.
var runaways = map[string]string{
	"repeats":   `${regexall("(0?){1000}b", format("%0200000d", 0))}`,
	"loops":     `${[for a in range(1024) : [for b in range(1024) : [for c in range(1024) : 1]]]}`,
	"filters":   `${[for l in [range(1024)] : [for a in l : [for b in l : [for c in l : c if false]]]]}`,
	"errors":    `${[for l in [range(1024)] : [for a in l : [for b in l : [for c in l : try(c.x, var.sizes.x, 1)]]]]}`,
	"calls":     `${[for l in [range(1024)] : [for a in l : [for b in l : [for c in l : cidrhost("10.0.0.0/8", c)]]]]}`,
	"fractions": `${[for l in [range(1024)] : [for a in l : [for b in l : "${a / 7}${b / 3}"]]]}`,
	"text":      `%{ for a in range(1024) }%{ for b in range(1024) }` + strings.Repeat("x", 10_000) + `%{ endfor }%{ endfor }`,
	"doubling":  `${` + nest(40, `[for x in [HOLE] : "${x}${x}"][0]`, `"x"`) + `}`,
	"sharing":   `${` + nest(40, `[for x in [HOLE] : [x, x]][0]`, `1`) + `}`,
	"replace":   `${` + nest(9, `replace(HOLE, "x", "`+strings.Repeat("x", 100)+`")`, `"x"`) + `}`,
	"regexp":    `${` + nest(9, `replace(HOLE, "/x/", "`+strings.Repeat("$0", 100)+`")`, `"x"`) + `}`,
	"width":     `${format("%2000000000s", "")}`,
	"indent":    `${indent(4000000000, "\n")}`,
	"join":      `${join(format("%9000000s", ""), range(1024))}`,
	"split":     `${split("", format("%30000000s", ""))}`,
	"product":   `${setproduct(range(1024), range(1024), range(1024))}`,
	"distinct":  `${distinct(flatten([for a in range(100) : range(a * 1000, a * 1000 + 1000)]))}`,
	"toset":     `${toset(flatten([for a in range(200) : range(1000)]))}`,
	"sets":      `${[for s in [toset(range(1024))] : [for a in s : [for b in s : [for c in s : 1]]]]}`,
	"json":      `${jsondecode("${replace(format("%9000s", ""), " ", "[")}${replace(format("%9000s", ""), " ", "]")}")}`,
	"aliases":   `${yamldecode("a0: &a0 [x]\n%{ for i in range(1, 40) }a${i}: &a${i} [*a${i - 1}, *a${i - 1}]\n%{ endfor }")}`,
	"brackets":  `${` + strings.Repeat("(", 100_000) + `}`,
	"lines":     strings.Repeat("\n", 100_000),
}

func nest(times int, outer, inner string) string {
	for range times {
		inner = strings.Replace(outer, "HOLE", inner, 1)
	}
	return inner
}

func expectRefusal(t testing.TB, e *Evaluator, text string) {
	program, err := e.Compile(text)
	if err == nil {
		_, err = e.Value(program, scope, tree.Position{})
	}
	if err == nil || !strings.Contains(err.Error(), "than the limit") {
		t.Errorf("got %.200v", err)
	}
}

func TestRunawaysAreRefused(t *testing.T) {
	for name, text := range runaways {
		t.Run(name, func(t *testing.T) {
			e := newEvaluator()
			e.work = maxWork - maxWork/40 // the benchmark uses up all of it
			expectRefusal(t, e, text)
		})
	}
}

// BenchmarkRunaway shows whether a unit of work still stands for about a nanosecond.
func BenchmarkRunaway(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(runaways)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				expectRefusal(b, newEvaluator(), runaways[name])
			}
		})
	}
}

func TestTheDeepestTextThatIsAllowedParses(t *testing.T) {
	const depth = maxTokens/2 - 10
	if got, err := evaluate("${"+strings.Repeat("(", depth)+"1"+strings.Repeat(")", depth)+"}", scope); err != nil || got.Text != "1" {
		t.Errorf("got %v, %.200v", got, err)
	}
}

// A value that is silently unknown would leave a document out, and one that panics is as bad.
func FuzzEvaluate(f *testing.F) {
	for text := range values {
		f.Add("${" + text + "}")
	}
	for text := range failures {
		f.Add(strings.Replace(text, "‸", "", 1))
	}
	f.Add(`${flatten([null])}${concat([null], [null])}${format("%v", null)}${[null][*].a}${element([null], 0)}`)
	f.Fuzz(func(t *testing.T, text string) {
		e := newEvaluator()
		e.work = maxWork - maxWork/100
		program, err := e.Compile(text)
		if err != nil {
			return
		}
		value, err := e.Value(program, scope, tree.Position{})
		if err != nil && strings.Contains(err.Error(), "panic") {
			t.Errorf("got %v", err)
		}
		value.Walk(func(n *tree.Node) bool {
			if n.Kind == tree.Invalid {
				t.Error("a value is unknown")
			}
			return true
		})
		_, _ = e.Render(program, names{scope.With("var", scope.Node.Get("var").With("n", tree.Unknown()))})
	})
}

func TestALookAtAFleetCostsLittle(t *testing.T) {
	var fleet strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&fleet, "vm%d: {cpus: 2, ip: a}, ", i)
	}
	e, in := newEvaluator(), parse("var: {vms: {"+fleet.String()+"}}")
	program, err := e.Compile(`${lookup(var.vms, "vm7").cpus + lookup(var.vms, "none", 1) + length(var.vms)}` + strings.Repeat("\necho $A $B $C $D", 3000))
	for i := 0; err == nil && i < 200; i++ {
		_, err = e.Render(program, in)
	}
	if err != nil || e.work > maxWork/5 {
		t.Errorf("%d of the work is used: %v", e.work, err)
	}
}
