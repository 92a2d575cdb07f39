package spec

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

const idPrefix = "id:"

// expected says what a scalar field takes.
func (f *Field) expected() string {
	switch f.Type {
	case Int:
		return "a whole number"
	case Decimal:
		return "a number"
	case Bool:
		return "true or false"
	case Size:
		return "a size such as 4GiB"
	case Reference, Link:
		return "a name or id:VALUE (no space after the colon)"
	default:
		return "text"
	}
}

// scalar decodes source text by the field's type, and not by YAML's rules: 010 is ten in an Int, and "010" in Text.
func (d *decoder) scalar(n *tree.Node, field *Field) any {
	if !d.expect(n, tree.Scalar, field.expected()) {
		return nil
	}
	switch text := strings.TrimSpace(n.Text); field.Type {
	case Int:
		if value, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64); err == nil {
			return value
		}
	case Decimal:
		if value, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
			return value
		}
	case Bool:
		if value, ok := tree.Boolean(text); ok {
			return value
		}
	case Size:
		size, err := parseSize(text)
		if err != nil {
			d.fail(n, "%s %v", d.describe(n), err)
		}
		return size
	case Reference, Link:
		if ref := parseRef(n.Text, field.To); ref.Name != "" || ref.ID != "" {
			return ref
		}
	default:
		return d.text(n, field)
	}
	d.fail(n, "expected %s, not %s", field.expected(), d.describe(n))
	return nil
}

func (d *decoder) text(n *tree.Node, field *Field) string {
	switch {
	case n.Text == "":
	case field.Has(FilePath):
		return d.absolute(n)
	case len(field.Enum) > 0:
		if slices.Contains(field.Enum, n.Text) {
			break
		}
		for _, choice := range field.Enum {
			if strings.EqualFold(choice, n.Text) {
				return choice
			}
		}
		word := n.Text
		if d.secret {
			word = "" // the nearest choice would give the value away
		}
		d.fail(n, "cannot be %s%s", d.describe(n), choices(word, field.Enum))
	}
	return n.Text
}

// absolute resolves a path against the directory of the file that holds it. One from a variable goes by the document's file.
func (d *decoder) absolute(n *tree.Node) string {
	if rest, ok := strings.CutPrefix(n.Text, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			d.fail(n, "cannot expand ~: %v", err)
		}
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(n.Text) {
		return n.Text
	}
	if dir, known := d.dirs[cmp.Or(n.Origin, &n.Position).File]; known && !n.InVars {
		return filepath.Join(dir, n.Text)
	}
	return filepath.Join(d.dir, n.Text)
}

func parseRef(text string, kinds []string) Ref {
	var ref Ref
	if kind, rest, ok := strings.Cut(text, "/"); ok && len(kinds) > 1 && slices.Contains(kinds, kind) {
		ref.Kind, text = kind, rest
	}
	if id, ok := strings.CutPrefix(text, idPrefix); ok {
		ref.ID = id
	} else {
		ref.Name = text
	}
	return ref
}

// parseSize reads a size with a binary unit. Its errors are written to follow the value: "… has no unit".
func parseSize(text string) (Bytes, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	number := text[:len(text)-len(unit)]
	unit = strings.ToUpper(strings.TrimSpace(unit))
	var amount big.Rat
	malformed := errors.New("is not a size; write a number and B, KiB, MiB, GiB or TiB, such as 4GiB")
	if len(number) > 80 {
		return 0, malformed
	}
	if _, ok := amount.SetString(number); !ok {
		return 0, malformed
	}
	if unit == "" && amount.Sign() != 0 {
		return 0, errors.New("has no unit; add one, such as MiB or GiB")
	}
	if unit != "" && unit != "B" {
		power := 1 + strings.IndexByte("KMGTP", unit[0])
		switch suffix := unit[1:]; {
		case power > 0 && (suffix == "" || suffix == "B"):
			return 0, errors.New("is ambiguous, since platforms disagree on whether that counts in 1000s or 1024s; write " + unit[:1] + "iB")
		case power == 0 || suffix != "I" && suffix != "IB":
			return 0, malformed
		}
		amount.Mul(&amount, new(big.Rat).SetInt64(1<<(10*power)))
	}
	if !amount.IsInt() {
		return 0, errors.New("is not a whole number of bytes; use a smaller unit")
	}
	if !amount.Num().IsInt64() {
		return 0, errors.New("is too large")
	}
	return Bytes(amount.Num().Int64()), nil
}
