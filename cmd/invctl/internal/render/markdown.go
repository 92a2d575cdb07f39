package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
)

// These keep a comment under GitHub's limit of 65,536 characters.
const (
	operationsBudget = 45_000
	sectionBudget    = 5_000
)

// Markdown prints a plan as a pull-request comment. Text from files and platforms appears only as code.
func Markdown(w io.Writer, plan *engine.Plan, o Options) error {
	var out strings.Builder
	if len(plan.Operations) == 0 {
		fmt.Fprintf(&out, "### No changes.%s\n\n", asides(plan))
	} else {
		fmt.Fprintf(&out, "### Plan: %s.%s\n\n", counts(plan), asides(plan))
	}
	if text := costs(plan); text != "" {
		fmt.Fprintf(&out, "**%s**\n\n", text)
	}
	if plan.Inventory != "" {
		fmt.Fprintf(&out, "- Inventory %s\n", safe.Code(plan.Inventory))
	}
	for _, site := range plan.Sites {
		fmt.Fprintf(&out, "- Site %s at %s\n", safe.Code(siteTitle(site)), safe.Code(site.Endpoint))
	}
	if flags := Flags(o.Missing); len(flags) > 0 {
		fmt.Fprintf(&out, "- `%s` will need %s\n", o.Command, safe.Code(strings.Join(flags, " ")))
	}
	if len(plan.Operations) > 0 {
		fold(&out, fmt.Sprintf("Operations (%d)", len(plan.Operations)), "diff", diffLines(plan), operationsBudget)
	}
	for _, s := range sections(plan) {
		title := strings.TrimSuffix(fmt.Sprintf("%s (%d): %s", s.title, len(s.lines), s.advice), ": ")
		fold(&out, title, "text", s.lines, sectionBudget)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// diffLines lists the operations. Objects of one kind with the same changes share a block, in the place of the first.
func diffLines(plan *engine.Plan) []string {
	type block struct{ headings, body []string }
	var blocks []*block
	same := map[string]*block{}
	for _, group := range byObject(plan) {
		var lines []string
		for _, r := range outline(plan, group) { // each sign is in the first column, where a diff is coloured by it
			lines = append(lines, strings.Replace(r.sign, "~", "!", 1)+" "+strings.Repeat("    ", r.depth)+r.text+r.tail(Palette{}))
		}
		key := fmt.Sprintf("%q %q %q %q", group[0].Site, group[0].Kind, group[0].Action, lines[1:])
		if same[key] == nil || len(lines) == 1 {
			same[key] = &block{body: lines[1:]}
			blocks = append(blocks, same[key])
		}
		same[key].headings = append(same[key].headings, lines[0])
	}
	var lines []string
	for _, b := range blocks {
		if lines = append(lines, b.headings...); len(b.headings) > 1 {
			lines = append(lines, fmt.Sprintf("#     each of these %d:", len(b.headings)))
		}
		lines = append(lines, b.body...)
	}
	return lines
}

func fold(out *strings.Builder, title, language string, lines []string, budget int) {
	shown := 0
	for _, line := range lines {
		if budget -= len(safe.Line(line)) + 1; budget < 0 {
			break
		}
		shown++
	}
	fmt.Fprintf(out, "\n<details><summary>%s</summary>\n\n%s\n</details>\n", title, safe.CodeBlock(language, lines[:shown]))
	if shown < len(lines) {
		fmt.Fprintf(out, "\n**That list is cut short by %s, to fit a comment.** The text plan has all of it.\n", Count(len(lines)-shown, "line"))
	}
}
