package openstack

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const (
	// textLimit is the length of a name, a description, a tag and a metadata value, in every service.
	textLimit = 255
	// markerLimit leaves room for the brackets round a marker in a description.
	markerLimit = textLimit - len("[]")
	markerKey   = "invctl"
)

// markerStore is where a service keeps markers.
type markerStore interface {
	// extract takes the marker out of live values.
	extract(live spec.Values) string
	// embed puts the marker, which may be empty, into the body of a create.
	embed(body record, marker string)
	// preserve keeps an update from erasing the marker. It may write some of the body itself, and take that out.
	preserve(w *writer, body record) error
	// store carries out Mark.
	store(w *writer) error
}

func isMarker(text string) bool { return strings.HasPrefix(text, backends.MarkerPrefix) }

func withMarker(tags []string, marker string) []any {
	if marker != "" {
		tags = append(slices.Clone(tags), marker)
	}
	return spec.ListOf(tags)
}

// inTags is Octavia's store.
type inTags struct{}

func (inTags) extract(live spec.Values) string {
	tags, marker := live.Texts("tags"), ""
	slices.Sort(tags)
	if i := slices.IndexFunc(tags, isMarker); i >= 0 {
		marker = tags[i]
	}
	live["tags"] = spec.ListOf(slices.DeleteFunc(tags, isMarker))
	return marker
}

func (inTags) embed(body record, marker string) {
	body["tags"] = withMarker(body.texts("tags"), marker)
}

func (s inTags) preserve(w *writer, body record) error {
	if w.changes("tags") {
		s.embed(body, w.Live.Marker)
	}
	return nil
}

func (inTags) store(w *writer) error {
	return w.put(record{"tags": withMarker(w.Live.Values.Texts("tags"), w.Marker)})
}

// inDescriptionThenTags is Neutron's store. Neutron takes no tags in a create, so the marker travels at the end of the
// description, in brackets, until Mark moves it.
type inDescriptionThenTags struct{}

// splitDescription returns the user's text and the marker.
func splitDescription(description string) (text, marker string) {
	start := strings.LastIndex(description, " ") + 1
	inside, opened := strings.CutPrefix(description[start:], "[")
	inside, closed := strings.CutSuffix(inside, "]")
	if !opened || !closed || !isMarker(inside) {
		return description, ""
	}
	return description[:max(start-1, 0)], inside
}

// extract prefers a marker in the description, so that a move that was cut short is completed.
func (inDescriptionThenTags) extract(live spec.Values) string {
	tagged := inTags{}.extract(live)
	text, marker := splitDescription(live.Text("description"))
	if marker == "" {
		return tagged
	}
	live["description"] = text
	return marker
}

// embed leaves the tags, and a description that does not fit beside the marker, to the update that follows.
func (inDescriptionThenTags) embed(body record, marker string) {
	delete(body, "tags")
	if marker == "" {
		return
	}
	description := "[" + marker + "]"
	if text := body.text("description"); text != "" && len(text)+len(" ")+len(description) <= textLimit {
		description = text + " " + description
	}
	body["description"] = description
}

func (inDescriptionThenTags) preserve(w *writer, body record) error {
	delete(body, "tags")
	if !takesTags(w.native) {
		return keepInDescription(w, body)
	}
	_, travelling := splitDescription(w.native.text("description"))
	if !w.changes("tags") && (travelling == "" || !w.changes("description")) {
		return nil
	}
	return w.putNeutronTags(withMarker(w.Want.Texts("tags"), w.Live.Marker))
}

// takesTags is false where Neutron lacks that extension. The marker then stays in the description.
func takesTags(native record) bool {
	_, found := native["tags"]
	return found
}

func keepInDescription(w *writer, body record) (err error) {
	if w.changes("tags") {
		return errors.New("this cloud's Neutron has no tags (the extension standard-attr-tag): remove them from the document")
	}
	if w.changes("description") {
		body["description"], err = joinDescription(body.text("description"), w.Live.Marker)
	}
	return err
}

func joinDescription(text, marker string) (string, error) {
	if marker == "" {
		return text, nil
	}
	joined := "[" + marker + "]"
	if text != "" {
		joined = text + " " + joined
	}
	if over := utf8.RuneCountInString(joined) - textLimit; over > 0 {
		return "", fmt.Errorf("this cloud's Neutron has no tags, so the description must hold the marker too: shorten it by %d characters", over)
	}
	return joined, nil
}

func (inDescriptionThenTags) store(w *writer) (err error) {
	text, travelling := splitDescription(w.native.text("description"))
	if !takesTags(w.native) {
		if text, err = joinDescription(text, w.Marker); err != nil {
			return err
		}
	} else if err := w.putNeutronTags(withMarker(w.Live.Values.Texts("tags"), w.Marker)); err != nil || travelling == "" {
		return err
	}
	if w.collection == floatingIPs {
		return w.put(keepAssociation(w.native, record{"description": text}))
	}
	return w.put(record{"description": text})
}

// putNeutronTags replaces the tags in one call, so that an object never has two markers, or none in between.
func (w *writer) putNeutronTags(tags []any) error {
	delete(w.native, revision) // this write raises it
	return w.call(http.MethodPut, "/tags", record{"tags": tags})
}

// inMetadata is the store of Nova, whose tags are too short, and of Cinder, which has none.
type inMetadata struct{}

func (inMetadata) extract(live spec.Values) string {
	metadata := live.Record("metadata")
	marker := metadata.Text(markerKey)
	delete(metadata, markerKey)
	if !isMarker(marker) {
		return ""
	}
	return marker
}

func (inMetadata) embed(body record, marker string) {
	if marker == "" {
		return
	}
	if body.record("metadata") == nil {
		body["metadata"] = map[string]any{}
	}
	body.record("metadata")[markerKey] = marker
}

func (inMetadata) preserve(w *writer, body record) error {
	delete(body, "metadata")
	return w.mergeMetadata(w.Values.Record("metadata"))
}

func (inMetadata) store(w *writer) error {
	if w.Marker == "" {
		return w.mergeMetadata(spec.Values{markerKey: nil})
	}
	return w.mergeMetadata(spec.Values{markerKey: w.Marker})
}

// mergeMetadata sets keys, and removes those that are nil. It leaves all others alone.
func (w *writer) mergeMetadata(changes spec.Values) error {
	set := record{}
	for key, value := range changes {
		if value != nil {
			set[key] = value
		} else if err := ignoreAbsence(w.call(http.MethodDelete, "/metadata/"+url.PathEscape(key), nil)); err != nil {
			return err
		}
	}
	if len(set) == 0 {
		return nil
	}
	return w.call(http.MethodPost, "/metadata", record{"metadata": set})
}

// checkTags refuses what the services' databases take for one tag. Neutron would retry for minutes before it says so.
func checkTags(tags []string) error {
	seen := map[string]string{}
	for _, tag := range tags {
		if tag == "" {
			return errors.New("a tag cannot be empty")
		}
		if other, found := seen[strings.ToLower(tag)]; found {
			return fmt.Errorf("the tags %q and %q differ only in case, which OpenStack cannot store: keep one", other, tag)
		}
		seen[strings.ToLower(tag)] = tag
	}
	return nil
}
