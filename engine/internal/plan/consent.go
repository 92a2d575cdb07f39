package plan

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/spec"
)

// freePrunes is how many orphans may be deleted without --max-delete.
const freePrunes = 10

// Consent is what the user allows. Its patterns are globs over Kind/name, or Kind/id:VALUE.
type Consent struct {
	Restart   []string
	DataLoss  []string
	MaxDelete int // raises or lowers the limit on pruned objects; 0 leaves it at 10
}

// Missing returns the consent that the plan needs beyond what is given.
func (p *Plan) Missing(given Consent) Consent {
	var missing Consent
	restarts, losses := newAllowance(p, given.Restart), newAllowance(p, given.DataLoss)
	erased := map[[3]string]bool{} // consent to an object's loss covers stopping it first
	for i := range p.Operations {
		if op := &p.Operations[i]; op.Action == Delete && op.Effect == spec.DataLoss {
			erased[[3]string{op.Site, op.Kind, op.LiveID}] = true
		}
	}
	pruned := 0
	for i := range p.Operations {
		op := &p.Operations[i]
		if Costs(op, spec.Restart) && !erased[[3]string{op.Site, op.Kind, op.LiveID}] && restarts.lacks(op) {
			missing.Restart = append(missing.Restart, QuoteGlob(op.Subject()))
		}
		if Costs(op, spec.DataLoss) && losses.lacks(op) {
			missing.DataLoss = append(missing.DataLoss, QuoteGlob(op.Subject()))
		}
		if op.work.prunes() {
			pruned++
		}
	}
	limit := freePrunes
	if given.MaxDelete > 0 {
		limit = given.MaxDelete
	}
	if pruned > limit {
		missing.MaxDelete = pruned
	}
	return missing
}

// Check refuses a plan that needs more consent than is given.
func (p *Plan) Check(given Consent) error {
	if flags := p.Missing(given).Flags(); len(flags) > 0 {
		return errors.New("nothing was changed: this plan needs " + strings.Join(flags, " "))
	}
	return nil
}

// Flags returns the consent as command-line flags, each with its value quoted for a shell.
func (c Consent) Flags() []string {
	var flags []string
	for _, pattern := range c.Restart {
		flags = append(flags, "--allow-restart "+shellQuote(pattern))
	}
	for _, pattern := range c.DataLoss {
		flags = append(flags, "--allow-data-loss "+shellQuote(pattern))
	}
	if c.MaxDelete > 0 {
		flags = append(flags, "--max-delete "+strconv.Itoa(c.MaxDelete))
	}
	return flags
}

// allowance keeps plain patterns in a set, so that thousands of them cost no more than one.
type allowance struct {
	plain map[string]bool
	globs []string
}

func newAllowance(p *Plan, patterns []string) *allowance {
	a := &allowance{plain: map[string]bool{}}
	for _, pattern := range patterns {
		if strings.ContainsAny(pattern, globCharacters) {
			a.globs = append(a.globs, pattern)
		} else {
			a.plain[pattern] = true
		}
	}
	if len(p.Sites) > 1 {
		a.dropAmbiguousIDs(p)
	}
	return a
}

// dropAmbiguousIDs keeps the consent for one object from covering another that has its ID on another site.
func (a *allowance) dropAmbiguousIDs(p *Plan) {
	siteOf := map[string]string{}
	for i := range p.Operations {
		op := &p.Operations[i]
		if byID := op.Kind + "/" + idPrefix + op.LiveID; op.Effect != spec.Live && a.plain[byID] {
			if site, seen := siteOf[byID]; seen && site != op.Site {
				delete(a.plain, byID)
			}
			siteOf[byID] = op.Site
		}
	}
}

// lacks reports each subject that is not allowed, once.
func (a *allowance) lacks(op *Operation) bool {
	if op.LiveID != "" && a.plain[op.Kind+"/"+idPrefix+op.LiveID] {
		return false
	}
	subject := op.Subject()
	allowed := a.plain[subject] || slices.ContainsFunc(a.globs, func(glob string) bool { return MatchGlob(glob, subject) })
	a.plain[subject] = true
	return !allowed
}

func shellQuote(text string) string {
	plain := !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune("-_./:@", r)
	})
	if plain {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
