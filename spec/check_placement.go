package spec

import "slices"

// placed is a field, with where it stands in its schema.
type placed struct {
	*Field
	kind   *Kind  // nil for an option of a site
	holder *Field // the record, list or parts that it is in, or nil
}

// placement says where one flag or member of Field has a meaning. The engine would ignore it anywhere else.
type placement struct {
	name    string
	used    func(*Field) bool
	allowed func(placed) bool
	belongs string // completes "NAME belongs on"
}

func flagged(flag Flags) func(*Field) bool { return func(f *Field) bool { return f.Has(flag) } }

func ofType(types ...Type) func(placed) bool {
	return func(p placed) bool { return slices.Contains(types, p.Type) }
}

const (
	onMap          = "a Map"
	onOwningEnd    = "the end of a link that has no Mirror"
	onMembersLinks = "a member's Links"
	onReference    = "a reference or a link"
)

// placements has a row for every flag and optional member of Field.
var placements = []placement{
	{"Required", flagged(Required), placed.declarable, "a field that can be declared"},
	{"NeededToCreate", flagged(NeededToCreate), func(p placed) bool { return p.ofObject() && (p.topLevel() || p.inPart()) },
		"a field of an object or a part that can be declared"},
	{"CreateOnly", flagged(CreateOnly), placed.ofObject, "an object's field that can be declared"},
	{"Immutable", flagged(Immutable), func(p placed) bool { return p.compared() && !p.IsLink() }, "an object's field that is compared, and no link"},
	{"ReadOnly", flagged(ReadOnly), func(p placed) bool { return p.kind != nil && !p.relates() }, "an object's field, and no link or Children"},
	{"Nullable", flagged(Nullable), func(p placed) bool { return p.declarable() && !p.HasOwnership() }, "a field that can be declared and is written whole"},
	{"Sensitive", flagged(Sensitive), func(p placed) bool { return !p.refers() }, "a value, and no reference"},
	{"MayBeSecret", flagged(MayBeSecret), func(p placed) bool { return p.holds(Text) && ofType(Text, Map)(p) }, "Text or a Map of Text"},
	{"FilePath", flagged(FilePath), func(p placed) bool { return p.holds(Text) && len(p.Enum) == 0 }, "Text that has no Enum"},
	{"Unordered", flagged(Unordered), ofType(List), "a List"},
	{"AlwaysShared", flagged(AlwaysShared), ofType(Map), onMap},
	{"Weak", flagged(Weak), func(p placed) bool { return p.holds(Reference) && !p.relates() }, "a reference, and no link"},
	{"Cascades", flagged(Cascades), func(p placed) bool { return p.topLevel() && p.Type == Reference && p.Has(Weak) }, "a top-level Reference that is Weak"},
	{"Deferrable", flagged(Deferrable), func(p placed) bool { return p.containsReference() && !p.relates() }, "a field with references in it, and no link"},
	{"Members", flagged(Members), ofType(Links), "Links"},
	{"AtCreate", flagged(AtCreate), ofType(Link, Links), "a link"},
	{"UnlinkFirst", flagged(UnlinkFirst), placed.owningEnd, onOwningEnd},
	{"Dissolves", flagged(Dissolves), placed.owningEnd, onOwningEnd},
	{"DefaultAnyway", flagged(DefaultAnyway), func(p placed) bool { return p.membersLinks() && p.Default != nil }, "a member's Links that has a Default"},
	{"AfterLinks", flagged(AfterLinks), func(p placed) bool { return p.topLevel() && p.compared() && !p.IsLink() }, "a top-level field that is compared, and no link"},
	{"KeysInAnyCase", flagged(KeysInAnyCase), func(p placed) bool { return p.topLevel() && p.Type == Map }, "a top-level Map"},
	{"Together", flagged(Together), func(p placed) bool { return p.owningEnd() && p.Has(Members) }, "a group's Members that has no Mirror"},
	{"InBulk", flagged(InBulk), func(p placed) bool { return p.owningEnd() && p.Has(Members) }, "a group's Members that has no Mirror"},
	{"InOrder", flagged(InOrder), func(p placed) bool { return p.Type == Links && p.Has(AtCreate) }, "Links that are AtCreate"},
	{"Rotates", flagged(Rotates), func(p placed) bool { return p.topLevel() && p.Type == Password && p.Has(CreateOnly) }, "a top-level Password that is CreateOnly"},
	{"Spreads", flagged(Spreads), func(p placed) bool { return p.inPart() && p.Type < Password && slices.Contains(p.holder.Key, p.Name) },
		"a scalar in the Key of Parts"},

	{"Enum", func(f *Field) bool { return len(f.Enum) > 0 }, func(p placed) bool { return p.holds(Text) }, "Text"},
	{"Default", func(f *Field) bool { return f.Default != nil }, func(p placed) bool { return p.ofObject() && !p.Has(Required|Members) },
		"an object's field that can be declared and is neither Required nor Members"},
	{"Of", func(f *Field) bool { return f.Of != Text }, func(p placed) bool { return p.isCollection() && len(p.Fields) == 0 }, "a List, Map or Parts that has no Fields"},
	{"Fields", func(f *Field) bool { return len(f.Fields) > 0 }, ofType(Record, List, Parts), "a Record, List or Parts"},
	{"Key", func(f *Field) bool { return len(f.Key) > 0 }, ofType(Parts), "Parts"},
	{"To", func(f *Field) bool { return len(f.To) > 0 }, placed.refers, onReference},
	{"Within", func(f *Field) bool { return len(f.Within) > 0 }, placed.refers, onReference},
	{"Where", func(f *Field) bool { return len(f.Where) > 0 }, placed.refers, onReference},
	{"Facts", func(f *Field) bool { return len(f.Facts) > 0 }, placed.refers, onReference},
	{"Newest", func(f *Field) bool { return f.Newest != "" },
		func(p placed) bool { return p.topLevel() && p.Type == Reference && slices.Contains(p.Facts, p.Newest) }, "a top-level Reference that has it among its Facts"},
	{"Follows", func(f *Field) bool { return f.Follows != "" },
		func(p placed) bool {
			return p.topLevel() && p.compared() && p.Type < Password && p.kind.Field(p.Follows) != nil
		}, "a top-level scalar that is compared, and must name a field"},
	{"Take", func(f *Field) bool { return f.Take != nil }, func(p placed) bool { return p.topLevel() && p.Type == Reference }, "a top-level Reference"},
	{"Mirror", func(f *Field) bool { return f.Mirror != "" }, placed.relates, "a link or Children"},
	{"SharedWith", func(f *Field) bool { return f.SharedWith != "" }, placed.membersLinks, onMembersLinks},
	{"Includes", func(f *Field) bool { return f.Includes != "" }, placed.membersLinks, onMembersLinks},
	{"While", func(f *Field) bool { return f.While != "" }, placed.owningEnd, onOwningEnd},
	{"Rivalry", func(f *Field) bool { return f.Rivalry != nil }, placed.owningEnd, onOwningEnd},
	{"Normalize", func(f *Field) bool { return f.Normalize != nil }, func(p placed) bool { return !p.holds(Password) && p.Type != Children },
		"a field that has a value other than a Password"},
	{"NormalizeKey", func(f *Field) bool { return f.NormalizeKey != nil }, ofType(Map), onMap},
	{"PlatformKey", func(f *Field) bool { return f.PlatformKey != nil }, ofType(Map), onMap},
	{"SecretKey", func(f *Field) bool { return f.SecretKey != nil }, ofType(Map), onMap},
	{"GuestKey", func(f *Field) bool { return f.GuestKey != nil }, ofType(Map), onMap},
	{"Equal", func(f *Field) bool { return f.Equal != nil }, func(p placed) bool { return p.ofObject() && !p.relates() && !p.holds(Record) },
		"a scalar that can be declared, or a collection of them"},
	{"Effect", func(f *Field) bool { return f.Effect != nil }, func(p placed) bool { return p.topLevel() && p.compared() && !p.Has(Immutable) },
		"a top-level field that can change"},
}

func (p placed) topLevel() bool     { return p.kind != nil && p.holder == nil }
func (p placed) inPart() bool       { return p.holder != nil && p.holder.Type == Parts }
func (p placed) ofObject() bool     { return p.kind != nil && p.declarable() }
func (p placed) compared() bool     { return p.ofObject() && !p.Has(CreateOnly) }
func (p placed) owningEnd() bool    { return p.IsLink() && p.Mirror == "" }
func (p placed) membersLinks() bool { return p.Type == Links && !p.Has(Members) }

func (f *Field) isCollection() bool { return f.Type == List || f.Type == Map || f.Type == Parts }
func (f *Field) relates() bool      { return f.IsLink() || f.Type == Children }
func (f *Field) refers() bool       { return f.relates() || f.holds(Reference) }

// holds reports whether the field, or each element of a List, Map or Parts, has that type.
func (f *Field) holds(t Type) bool { return f.Type == t || f.isCollection() && f.Element().Type == t }

func (f *Field) containsReference() bool {
	return f.refers() || slices.ContainsFunc(f.Fields, func(inner Field) bool { return inner.containsReference() })
}
