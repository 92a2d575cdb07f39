package simulator

import (
	"encoding/xml"
	"regexp"
	"strings"
)

const cdataEnd = "]]>"

// parseTemplate reads either syntax. Only a "<" in the very first byte selects XML.
func parseTemplate(text string, trim bool) (template, error) {
	clean := func(raw string) string {
		raw = normalizeNewlines(raw)
		return choose(trim, strings.Trim(raw, " \t\n\v\f"), raw)
	}
	if strings.HasPrefix(text, "<") {
		return parseXML(text, clean)
	}
	return (&textParser{rest: text, clean: clean}).document()
}

var normalizeNewlines = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace

func (inv *inventory) parse(text string) (template, error) {
	return parseTemplate(text, !inv.Version610)
}

// parseNew reads the template of a new object.
func (inv *inventory) parseNew(text string) (template, error) {
	tpl, err := inv.parse(text)
	if err == nil && !tpl.storable() {
		err = invalid("Error transforming the Template to XML.")
	}
	return tpl.pruned(), err
}

// parseVector reads a document for the first vector of one key.
func (inv *inventory) parseVector(text, key string) (vector, error) {
	tpl, err := inv.parseNew(text)
	if err == nil && tpl.vector(key) == nil {
		err = invalid("The template has no %s attribute.", key)
	}
	return tpl.vector(key), err
}

// storedKey upper-cases ASCII only, and makes the key a valid XML name.
func storedKey(key string) string {
	key = strings.Map(func(r rune) rune { return choose('a' <= r && r <= 'z', r-'a'+'A', r) }, key)
	return choose(key[0] == '_' || 'A' <= key[0] && key[0] <= 'Z', key, "ONE_"+key)
}

type xmlNode struct {
	name     string
	text     string
	hasText  bool // an empty CDATA section counts
	children []xmlNode
}

func (n *xmlNode) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	n.name = start.Name.Local
	for {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.CharData:
			n.text, n.hasText = n.text+string(token), true
		case xml.StartElement:
			var child xmlNode
			if err := decoder.DecodeElement(&child, &token); err != nil {
				return err
			}
			n.children = append(n.children, child)
		case xml.EndElement:
			return nil
		}
	}
}

func (n *xmlNode) isText() bool { return n.hasText && len(n.children) == 0 }

func parseXML(text string, clean func(string) string) (template, error) {
	var root xmlNode
	if xml.Unmarshal([]byte(text), &root) != nil {
		return nil, invalid("Parse error: XML Template malformed.")
	}
	tpl := template{}
	for _, node := range root.children {
		key, fields := storedKey(node.name), vector{}
		for _, child := range node.children {
			if child.isText() {
				fields[child.name] = clean(child.text)
			}
		}
		if node.isText() {
			tpl[key] = append(tpl[key], value{text: clean(node.text)})
		} else if len(node.children) > 0 {
			tpl.add(key, fields)
		}
	}
	return tpl, nil
}

var (
	// Between tokens, oned skips comments and every character that has no meaning to it.
	fillerPattern   = regexp.MustCompile(`^(#.*\n|[^\w=,\]])*`)
	keyPattern      = regexp.MustCompile(`^\w+`)
	unquotedPattern = regexp.MustCompile(`^[^=# \t\n,\[\]]+`)
)

type textParser struct {
	rest  string
	clean func(string) string
}

func (p *textParser) skip() { p.rest = p.rest[len(fillerPattern.FindString(p.rest)):] }

func (p *textParser) accept(token string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func syntaxError(expected string) error {
	return invalid("Parse error: syntax error, expecting %s", expected)
}

func (p *textParser) document() (template, error) {
	tpl := template{}
	for p.skip(); p.rest != ""; p.skip() {
		key, err := p.assignment()
		if err != nil {
			return nil, err
		}
		var v value
		switch {
		case p.accept("\n"):
		case p.accept("["):
			v.fields, err = p.vector()
		default:
			v.text, err = p.text()
		}
		if err != nil {
			return nil, err
		}
		tpl[key] = append(tpl[key], v)
	}
	return tpl, nil
}

// assignment reads a key and its equals sign.
func (p *textParser) assignment() (string, error) {
	key := keyPattern.FindString(p.rest)
	p.accept(key)
	if p.skip(); key == "" || !p.accept("=") {
		return "", syntaxError("a name and an equals sign")
	}
	p.rest = strings.TrimLeft(p.rest, " \t")
	return storedKey(key), nil
}

func (p *textParser) vector() (vector, error) {
	fields := vector{}
	for p.skip(); !p.accept("]"); p.skip() {
		if len(fields) > 0 && !p.accept(",") {
			return nil, syntaxError("a comma or a closing bracket")
		}
		p.skip()
		key, err := p.assignment()
		if err != nil {
			return nil, err
		}
		text, err := p.text()
		if err != nil {
			return nil, err
		}
		if _, repeated := fields[key]; !repeated {
			fields[key] = text
		}
	}
	return fields, nil
}

// text reads a value. As in oned's lexer, the longest reading wins: quoted, bare, or the rest of a line that holds "]]>".
func (p *textParser) text() (string, error) {
	quoted, bare := quotedLength(p.rest), len(unquotedPattern.FindString(p.rest))
	line, _, _ := strings.Cut(p.rest, "\n")
	length := max(quoted, bare)
	if length == 0 || len(line) >= length && strings.Contains(line, cdataEnd) {
		return "", syntaxError("a value")
	}
	raw := p.rest[:length]
	p.rest = p.rest[length:]
	if quoted >= bare {
		raw = raw[1 : length-1]
	}
	return p.clean(strings.ReplaceAll(raw, `\"`, `"`)), nil
}

// quotedLength runs to the first quote without a backslash before it, or failing that to the last quote.
func quotedLength(text string) (length int) {
	if !strings.HasPrefix(text, `"`) {
		return 0
	}
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			if length = i + 1; text[i-1] != '\\' {
				break
			}
		}
	}
	return length
}
