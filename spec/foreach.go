package spec

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec/internal/tree"
)

func (l *loader) scope() tree.Scope {
	return tree.Scope{Vars: l.vars, Report: l.report, Hint: l.hint}
}

// instances yields a document once for each item of its forEach, substituted. With no items it yields one that
// does not count, so that a mistake does not lie in wait for the day that there are some.
func (l *loader) instances(root *tree.Node) iter.Seq2[*tree.Node, bool] {
	return func(yield func(*tree.Node, bool) bool) {
		scope, forEach := l.scope(), root.Get("forEach")
		if forEach == nil {
			instance, weight := l.within(scope.Apply(root)), int64(0)
			if l.mayGrow {
				weight = instance.Weight
			}
			if l.spend(root, 1, weight) {
				yield(instance, true)
			}
			return
		}
		over := scope.Apply(forEach)
		template := root.With("forEach", nil)
		count, item, err := l.items(over)
		if err != nil {
			l.decoder.fail(over, "%v", err)
		}
		scope.Keyed = over.Kind == tree.Map
		instance := func(i int) *tree.Node {
			l.round = i
			scope.Each = item(i)
			return l.within(scope.Apply(template))
		}
		if count == 0 {
			scope.Each = tree.Unknown()
			if instance := scope.Apply(template); l.spend(forEach, 0, over.Weight+instance.Weight) {
				yield(instance, false)
			}
			return
		}
		// Weighing comes first, so that too much is refused before any of it is decoded and kept.
		l.spend(forEach, count, int64(count)*template.Weight)
		l.repeat(count, func(i int) bool { return l.spend(forEach, 0, max(0, instance(i).Weight-template.Weight)) })
		l.repeat(count, func(i int) bool { return yield(instance(i), true) })
		l.round = 0
	}
}

// countAhead refuses too many objects from each forEach alone, which is far quicker than parsing its document.
// It passes over what it cannot read that way, such as an alias; spend counts everything.
func (l *loader) countAhead(sources []source) {
	quiet := func(tree.Position, string) {}
	scope := tree.Scope{Vars: l.vars, Report: quiet, Hint: func(string, *tree.Node) string { return "" }}
	objects, weight := l.certain, int64(0)
	for _, source := range sources {
		entry, ok := source.Entry("forEach")
		if !ok {
			continue
		}
		forEach := entry.Parse(quiet).Get("forEach")
		if forEach == nil {
			continue
		}
		over := scope.Apply(forEach)
		count, _, _ := l.items(over)
		if objects += count; objects > maxObjects {
			l.stop(Position(forEach.Position), tooManyObjects, maxObjects)
		}
		if weight += over.Weight; l.stopped || weight > maxInputWeight {
			return
		}
	}
}

// repeat visits the items of a forEach, but gives up on one that has long been repeating its faults.
func (l *loader) repeat(count int, visit func(int) bool) {
	before := l.count
	for i := 0; i < count && !l.stopped && visit(i); i++ {
		if l.count-before > 10*maxFaults {
			return
		}
	}
}

// within ends the reading at a document that passed a limit, so that the refusal does not wait for the rest.
func (l *loader) within(n *tree.Node) *tree.Node {
	l.stopped = l.stopped || n.Oversized()
	return n
}

// spend counts objects and their weight against the limits.
func (l *loader) spend(at *tree.Node, objects int, weight int64) bool {
	l.objects += objects
	l.weight += weight
	if l.objects+l.certain > maxObjects {
		l.stop(Position(at.Position), tooManyObjects, maxObjects)
	} else if l.weight > maxInputWeight {
		l.stop(Position(at.Position), "with aliases, variables and forEach expanded, the input is larger than the limit of %d MiB", maxInputWeight>>20)
	}
	return !l.stopped
}

// items returns the number of items in a forEach, and what ${each} is for each.
func (l *loader) items(over *tree.Node) (int, func(int) *tree.Node, error) {
	switch over.Kind {
	case tree.Invalid:
		return 0, nil, nil
	case tree.List:
		return len(over.Items), func(i int) *tree.Node { return over.Items[i] }, nil
	case tree.Map:
		key, value := tree.NewScalar(over.Position, "key"), tree.NewScalar(over.Position, "value")
		return len(over.Items) / 2, func(i int) *tree.Node {
			return tree.NewMap(over.Position, key, over.Items[2*i], value, over.Items[2*i+1])
		}, nil
	}
	from, to, _ := strings.Cut(over.Text, "..")
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseUint(to, 10, 62)
	switch {
	case firstErr != nil || lastErr != nil:
		return 0, nil, fmt.Errorf("forEach takes a list, a map or a range of whole numbers such as 1..3, not %s", l.decoder.describe(over))
	case last+1 < first:
		return 0, nil, fmt.Errorf("forEach: the range %d..%d runs backwards; an empty one is %d..%d", first, last, first, first-1)
	}
	return int(min(last+1-first, maxObjects+1)), func(i int) *tree.Node {
		return tree.NewScalar(tree.Position{}, fmt.Sprintf("%0*d", min(len(from), 20), first+uint64(i)))
	}, nil
}
