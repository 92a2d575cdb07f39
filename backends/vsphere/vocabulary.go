package vsphere

import "github.com/invctl/invctl/spec"

// vocabulary pairs the values of a field, which are words or booleans, with those of the API.
type vocabulary[T ~string] []struct {
	word  any
	value T
}

// words is the field's Enum.
func (v vocabulary[T]) words() []string {
	var words []string
	for _, entry := range v {
		if word, isText := entry.word.(string); isText {
			words = append(words, word)
		}
	}
	return words
}

// word returns Unknown for a value that is unset, or newer than this program.
func (v vocabulary[T]) word(value T) any {
	for _, entry := range v {
		if entry.value == value {
			return entry.word
		}
	}
	return spec.Unknown{}
}

func (v vocabulary[T]) value(word any) T {
	for _, entry := range v {
		if entry.word == word {
			return entry.value
		}
	}
	return ""
}
