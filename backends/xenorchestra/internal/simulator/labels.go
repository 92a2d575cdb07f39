package simulator

const customFieldPrefix = "XenCenter.CustomFields."

var labelMethods = map[string]method{
	"tag.add":    editTags(text, including),
	"tag.remove": editTags(emptyOK, without),
	"customField.add": editCustomField(fields{"value": text}, func(config map[string]string, key, value string) error {
		if _, exists := config[key]; exists {
			return xapiError("MAP_DUPLICATE_KEY", "other_config", key)
		}
		config[key] = value
		return nil
	}),
	"customField.set": editCustomField(fields{"value": text}, func(config map[string]string, key, value string) error {
		config[key] = value
		return nil
	}),
	"customField.remove": editCustomField(nil, func(config map[string]string, key, _ string) error {
		delete(config, key)
		return nil
	}),
}

func editTags(tag rule, change func([]string, string) []string) method {
	return method{
		params: fields{"id": text, "tag": tag}, resolve: byID(), detail: "tag",
		run: done(func(w *world, r request) error {
			o, ok := edit[object](w, r.text("id")).(interface{ label() *labels })
			if !ok {
				return xapiError("MESSAGE_METHOD_UNKNOWN", "tags")
			}
			o.label().Tags = change(o.label().Tags, r.text("tag"))
			return nil
		}),
	}
}

func editCustomField(more fields, change func(config map[string]string, key, value string) error) method {
	return method{
		params: fields{"id": text, "name": text}.with(more), resolve: byID(), detail: "name",
		run: done(func(w *world, r request) error {
			return change(otherConfig(edit[object](w, r.text("id"))), customFieldPrefix+r.text("name"), r.text("value"))
		}),
	}
}

func otherConfig(o object) map[string]string {
	switch o := o.(type) {
	case *vm:
		return o.Other
	case *vdi:
		return o.Other
	case *network:
		return o.Other
	case *pool:
		return o.Other
	case *host:
		return o.Other
	case *sr:
		return o.Other
	}
	return map[string]string{} // a device's is not in its record here
}

// putOrDelete keeps a key only while it has a value.
func putOrDelete(config map[string]string, key, value string) {
	if value == "" {
		delete(config, key)
	} else {
		config[key] = value
	}
}
