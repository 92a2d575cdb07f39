package xenorchestra

import "testing"

func TestAScanDoesNotUndoANotificationThatOvertookIt(t *testing.T) {
	t.Parallel()
	m := newMirror()
	keep := m.beginScan()
	m.Notified("all", `{"params":{"type":"enter","items":{"a":{"id":"a","type":"VM","name_label":"new"},"odd":{"id":"odd","type":"VM","tags":1}}}}`)
	m.Notified("all", `{"params":{"type":"exit","items":{"b":0}}}`)
	ids, old := []string{"a", "b", "c", "odd"}, map[string]*record{}
	for _, id := range ids {
		old[id] = &record{source: source{ID: id}, Type: typeVM, Name: "old"}
	}
	keep(old)
	if found, _ := m.lookUp(ids); len(found) != 2 || found["a"].Name != "new" || found["c"].Name != "old" {
		t.Errorf("got %+v, want the new a and the old c", found)
	}

	m.Notified("all", `{"params":{"type":"a change that is not known","items":{}}}`)
	m.beginScan()(old)
	if found, _ := m.lookUp(ids); len(found) != 0 {
		t.Errorf("after a notification that it cannot read, it still has %+v", found)
	}
}
