package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/internal/glob"
	"github.com/waybill-go/waybill/internal/safetext"
)

const (
	// maxPatterns bounds the work of trying each pattern on each type.
	maxPatterns = 5000
	// maxMatches bounds the memory for consumer lists, which wide patterns can inflate even in a small
	// file.
	maxMatches = 2_000_000
)

// linker joins integrations to types.
type linker struct {
	*reader
	catalog   *Catalog
	spellings spellings
	patterns  int
	matches   int
}

// link builds the catalog, and checks the file's parts against each other.
func (r *reader) link(f file) *Catalog {
	r.checkTopics(f)
	slices.SortFunc(f.types, func(a, b declaredType) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(f.integrations, func(a, b declaredIntegration) int { return strings.Compare(a.Name, b.Name) })
	c := &Catalog{Types: make([]Type, len(f.types)), DLQ: f.dlq}
	for i, t := range f.types {
		c.Types[i] = t.Type
	}
	l := linker{reader: r, catalog: c, spellings: c.spellings()}
	for _, in := range f.integrations {
		c.Integrations = append(c.Integrations, in.Integration)
		l.join(in)
	}
	for i, t := range c.Types {
		if t.Kind == Command && len(t.Consumers) != 1 {
			r.fail(f.types[i].line, "the command %q must have exactly one consumer, and has %s", t.Name, formatNames(t.Consumers))
		}
	}
	return c
}

func formatNames(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	const shown = 10
	list := safetext.Line(strings.Join(names[:min(len(names), shown)], ", "))
	if len(names) > shown {
		list += ", …"
	}
	return fmt.Sprintf("%d: %s", len(names), list)
}

// join adds an integration to the types that it produces and consumes. Call it in order of the
// integrations' names, which keeps each type's lists sorted.
func (l *linker) join(in declaredIntegration) {
	// Entries may overlap, as a router's do. The integration still gets one copy.
	add := func(names *[]string) {
		if n := len(*names); n == 0 || (*names)[n-1] != in.Name {
			*names = append(*names, in.Name)
		}
	}
	for _, w := range in.produces {
		if !glob.New(w.text).Exact() {
			l.fail(w.line, "%q produces the pattern %.200q, and only a consumer may use *", in.Name, w.text)
			continue
		}
		for _, t := range l.resolve(w) {
			add(&t.Producers)
		}
	}
	for _, w := range in.consumes {
		for _, t := range l.resolve(w) {
			add(&t.Consumers)
		}
	}
}

// resolve returns the types that an entry stands for. One that stands for none is most likely a typo.
func (l *linker) resolve(w scalar) []*Type {
	pattern := glob.New(w.text)
	if pattern.Exact() {
		if t := l.catalog.findType(w.text); t != nil {
			return []*Type{t}
		}
		l.fail(w.line, "%.200q is not under types%s", w.text, l.spellings.hint(w.text))
		return nil
	}
	l.patterns++
	if l.patterns > maxPatterns {
		l.stop(w.line, "there are more than %d patterns", maxPatterns)
		return nil
	}
	if len(w.text) > maxNameBytes {
		l.fail(w.line, "the pattern %.40q… has more than %d bytes", w.text, maxNameBytes)
		return nil
	}
	if l.matches > maxMatches {
		return nil
	}
	var types []*Type
	for i := range l.catalog.Types {
		if t := &l.catalog.Types[i]; pattern.Matches(t.Name) {
			types = append(types, t)
		}
	}
	l.matches += len(types)
	if l.matches > maxMatches {
		l.stop(w.line, "the patterns have more than %d matches in all", maxMatches)
	}
	if types == nil {
		l.fail(w.line, "the pattern %q matches nothing under types", w.text)
	}
	return types
}

// checkTopics refuses a shared topic: each of its readers would get the other's copies too.
func (r *reader) checkTopics(f file) {
	type use struct{ topic, owner string }
	// Kafka refuses a topic that differs from another only in . and _.
	key := strings.NewReplacer(".", "_").Replace
	uses := map[string]use{key(f.dlq.Name): {f.dlq.Name, "the DLQ"}}
	for _, in := range f.integrations {
		topic := in.Topic.Name
		switch first, taken := uses[key(topic)]; {
		case topic == "":
		case !taken:
			uses[key(topic)] = use{topic, fmt.Sprintf("%q", in.Name)}
		case first.topic == topic:
			r.fail(in.line, "%q and %s both have the topic %q, and each needs its own", in.Name, first.owner, topic)
		default:
			r.fail(in.line, "Kafka cannot have both the topic %q of %q and %q of %s: it takes . and _ as the same", topic, in.Name, first.topic, first.owner)
		}
	}
}
