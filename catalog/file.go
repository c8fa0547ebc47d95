package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/safetext"
)

const (
	maxTypes        = 10_000
	maxIntegrations = 5000
	maxConfigs      = 100
	maxPartitions   = 100_000
	// maxNameBytes is the longest name that the journal stores whole.
	maxNameBytes = 200
)

// file is what a catalog says, before its parts are checked against each other.
type file struct {
	types        []declaredType
	integrations []declaredIntegration
	dlq          Topic
}

type declaredType struct {
	Type
	line int
}

type declaredIntegration struct {
	Integration
	line               int
	produces, consumes []scalar
}

func (r *reader) file(root *yaml.Node) file {
	var f file
	top := r.fields(root, "the catalog", "types", "integrations", "defaults", "dlq")
	defaults := r.topicSettings(r.fields(top["defaults"], "defaults", "partitions", "replicationFactor", "config"), Topic{})
	// A short retention or compaction that suits input topics would lose dead letters.
	f.dlq = r.topic(top["dlq"], "dlq", Topic{Name: topicname.DLQ, ReplicationFactor: defaults.ReplicationFactor})
	for _, e := range r.names(top["types"], "types", maxTypes) {
		f.types = append(f.types, r.eventType(e))
	}
	for _, e := range r.names(top["integrations"], "integrations", maxIntegrations) {
		f.integrations = append(f.integrations, r.integration(e, defaults))
	}
	if len(f.integrations) == 0 && len(r.problems) == 0 {
		r.fail(0, "the catalog has no integrations")
	}
	return f
}

// names reads a mapping whose keys the user chose. Their letter case counts.
func (r *reader) names(n *yaml.Node, what string, limit int) []entry {
	entries := r.entries(n, what, strings.TrimSpace)
	if len(entries) > limit {
		r.stop(entries[limit].line, "there are more than %d %s", limit, what)
		return nil
	}
	for i, e := range entries {
		if len(e.text) > maxNameBytes || strings.ContainsAny(e.text, "*,") || safetext.Line(e.text) != e.text {
			r.fail(e.line, "the name %.200q must have at most %d bytes, and no *, comma or invisible character", e.text, maxNameBytes)
			entries[i].text = safetext.Cut(e.text, maxNameBytes)
		}
	}
	return entries
}

func (r *reader) eventType(e entry) declaredType {
	what := fmt.Sprintf("type %q", e.text)
	fields := r.fieldsOrShort(e.value, what, "kind", "description")
	typed := r.text(fields["kind"], "kind")
	kind, err := setting.Choose(Kind(typed.text), Event, Command)
	if err != nil {
		r.fail(typed.line, "the kind of %s %v, not %.40q", what, err, typed.text)
	}
	return declaredType{line: e.line, Type: Type{
		Name: e.text, Kind: kind, Description: r.text(fields["description"], "description").text,
		Producers: []string{}, Consumers: []string{},
	}}
}

func (r *reader) integration(e entry, defaults Topic) declaredIntegration {
	what := fmt.Sprintf("integration %q", e.text)
	fields := r.fields(e.value, what, "produces", "consumes", "topic", "description")
	in := declaredIntegration{
		Integration: Integration{Name: e.text, Description: r.text(fields["description"], "description").text},
		line:        e.line,
		produces:    r.list(fields["produces"], "produces"),
		consumes:    r.list(fields["consumes"], "consumes"),
	}
	if len(in.consumes) == 0 && blank(fields["topic"]) {
		return in
	}
	defaults.Name = topicname.Input(e.text)
	in.Topic = r.topic(fields["topic"], "the topic of "+what, defaults)
	if in.Topic.Name == defaults.Name && !topicname.Valid(defaults.Name) {
		r.fail(e.line, "%s would have the topic %q, and %s; rename it or set its topic", what, defaults.Name, topicname.Rule)
	}
	return in
}

func (r *reader) topic(n *yaml.Node, what string, defaults Topic) Topic {
	fields := r.fieldsOrShort(n, what, "name", "partitions", "replicationFactor", "config")
	topic := r.topicSettings(fields, defaults)
	if name := r.text(fields["name"], "name"); topicname.Valid(name.text) {
		topic.Name = name.text
	} else if name.text != "" {
		r.fail(name.line, "%s is %.260q, and %s", what, name.text, topicname.Rule)
	}
	return topic
}

// topicSettings puts the settings that are given over the defaults.
func (r *reader) topicSettings(fields map[string]*yaml.Node, defaults Topic) Topic {
	topic := Topic{
		Name:              defaults.Name,
		Partitions:        cmp.Or(int32(r.number(fields["partitions"], "partitions", maxPartitions)), defaults.Partitions),
		ReplicationFactor: cmp.Or(int16(r.number(fields["replicationFactor"], "replicationFactor", math.MaxInt16)), defaults.ReplicationFactor),
		Config:            maps.Clone(defaults.Config),
	}
	entries := r.entries(fields["config"], "config", strings.ToLower)
	if len(entries) > maxConfigs {
		r.stop(entries[maxConfigs].line, "a topic has more than %d settings", maxConfigs)
		return topic
	}
	for _, e := range entries {
		var values []string
		for _, value := range r.list(e.value, "a topic setting") {
			values = append(values, value.text)
		}
		if len(values) == 0 {
			r.fail(e.line, "the topic setting %.200q has no value", e.text)
		}
		if topic.Config == nil {
			topic.Config = map[string]string{}
		}
		topic.Config[strings.ToLower(e.text)] = strings.Join(values, ",")
	}
	return topic
}
