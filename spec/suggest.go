package spec

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// Suggest returns the known word that is nearest to a mistyped one, or "" if none is near.
func Suggest(word string, known []string) string {
	word = strings.ToLower(word)
	// Two edits cover a swapped pair of letters, but would turn any very short word into any other.
	nearest, limit := "", min(max(len(word)/3, 2), len(word)/2, 4)
	for _, candidate := range known {
		if nearest == "" && isSwapOfThree(word, candidate) {
			nearest = candidate
		}
		if len(word) > 128 || max(len(candidate)-len(word), len(word)-len(candidate)) > limit {
			continue
		}
		if distance := levenshtein.Distance(word, strings.ToLower(candidate), nil); distance <= limit {
			nearest, limit = candidate, distance-1
		}
	}
	return nearest
}

// isSwapOfThree finds env for evn, which is too short for two edits.
func isSwapOfThree(word, known string) bool {
	return len(word) == 3 && (known == word[1:2]+word[:1]+word[2:] || known == word[:1]+word[2:]+word[1:2])
}

// didYouMean ends a message with the nearest known word, if there is one.
func didYouMean(word string, known []string) string {
	if nearest := Suggest(word, known); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// choices ends a message with the nearest known word or, failing that, with all of them.
func choices(word string, known []string) string {
	if hint := didYouMean(word, known); hint != "" || len(known) == 0 {
		return hint
	}
	return "; expected one of " + strings.Join(known, ", ")
}
