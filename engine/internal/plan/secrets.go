package plan

import (
	"strings"

	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// HideSecrets hides the live value of each changed map key that may hold one of the documents' secrets,
// as a clone's does where only its template's document declares the secret.
func HideSecrets(p *Plan, docs []*spec.Document) {
	if len(p.Operations) == 0 {
		return
	}
	secrets := values.SecretsOf(docs)
	for _, op := range p.Operations {
		for i, change := range op.Changes {
			if _, key, ok := MapKey(change); ok && change.Before != values.GuestData && secrets.InEntry(key, change.Before) {
				op.Changes[i].Before = values.Hidden
			}
		}
	}
}

// MapKey splits the path of a change to a map's text, such as extraConfig[a.b], into the map's path and the key.
func MapKey(change Change) (path, key string, ok bool) {
	_, isText := change.Before.(string)
	inner, closed := strings.CutSuffix(change.Field, "]")
	open := strings.LastIndex(inner, "[")
	if !isText || !closed || open < 0 {
		return "", "", false
	}
	return inner[:open], inner[open+1:], true
}
