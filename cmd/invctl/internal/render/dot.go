package render

import (
	"bufio"
	"fmt"
	"io"

	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/engine"
	"github.com/invctl/invctl/spec"
)

var fills = map[string]string{"+": "#d9f2d9", "~": "#fff3c4", "-": "#fbd9d9"}

// DOT prints the graph of operations for Graphviz, with a box for each site. An arrow leads to what must wait.
func DOT(w io.Writer, plan *engine.Plan) error {
	out := bufio.NewWriter(w)
	fmt.Fprint(out, `digraph plan {
  graph [rankdir=LR, fontname="Helvetica"];
  node [shape=box, style="rounded,filled", fontname="Helvetica"];
`)
	if len(plan.Operations) == 0 {
		fmt.Fprintln(out, `  label="No changes";`)
	}
	for i, site := range plan.Sites {
		fmt.Fprintf(out, "  subgraph cluster_%d {\n    label=%s;\n", i, safe.DOT(siteTitle(site), site.Endpoint))
		for i := range plan.Operations {
			if op := &plan.Operations[i]; op.Site == site.Name {
				fmt.Fprintf(out, "    op%d [%s];\n", op.ID, nodeAttributes(op))
			}
		}
		fmt.Fprintln(out, "  }")
	}
	for _, op := range plan.Operations {
		for _, id := range op.DependsOn {
			fmt.Fprintf(out, "  op%d -> op%d;\n", id, op.ID)
		}
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

func nodeAttributes(op *engine.Operation) string {
	label, border := []string{fmt.Sprintf("%d. %s", op.ID, op)}, ""
	if op.Reason != "" {
		label = append(label, op.Reason)
	}
	if op.Effect != spec.Live {
		label, border = append(label, "["+string(op.Effect)+"]"), `, color="#b00020", penwidth=2`
	}
	return fmt.Sprintf("label=%s, fillcolor=%q%s", safe.DOT(label...), fills[signs[op.Action]], border)
}
