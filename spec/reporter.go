package spec

import (
	"fmt"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

// reporter gives a loader what goes wrong in expanding.
type reporter struct{ *loader }

func (r reporter) Error(at tree.Position, message string) { r.report(at, message) }

func (r reporter) Refuse(n *tree.Node, message string) {
	if n.Kind == tree.Invalid { // the decoder would count it, and a copy that is only checked is full of them
		return
	}
	r.decoder.fail(n, "%s", strings.Replace(message, "%s", r.decoder.describe(n), 1))
}

func (r reporter) Warn(at tree.Position, message string) { r.warn(Position(at), message) }

func (r reporter) Stop(at tree.Position, err error) { r.stop(Position(at), "%v", err) }

// GivesUp is true of a document whose copies keep repeating their errors.
func (r reporter) GivesUp() bool {
	return r.stopped || len(r.list) > 0 && r.count-r.countAtStart > 10*maxErrors
}

func (r reporter) Suggest(word string, known []string) string {
	if len(r.list) > 0 && r.count > maxErrors {
		return ""
	}
	return didYouMean(word, known)
}

// describeItem names an item of forEach, if that is short text.
func describeItem(item *tree.Node) string {
	if item.Kind != tree.Scalar || len(item.Text) > 80 || mayHoldPassword(item.Text) {
		return ""
	}
	return fmt.Sprintf("%q", item.Text)
}
