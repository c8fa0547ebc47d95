// Package topics creates Kafka topics that are missing, and reports how existing ones differ from
// what is wanted. It never deletes or alters a topic: more partitions move keys and so break their
// order, and a shorter retention removes records.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/waybill-go/waybill/internal/backoff"
)

// Spec is a topic as it should be. What is zero or absent is left to the broker, and not compared.
type Spec struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	// Configs are Kafka's topic settings, such as retention.ms.
	Configs map[string]string
}

// Outcome is what was found or done.
type Outcome string

// The outcomes. Only [Compare] gives Missing, and only [Ensure] and [AwaitCreated] give Created.
const (
	Created Outcome = "created"
	Exists  Outcome = "exists"
	Missing Outcome = "missing"
)

// Result says what was found or done for one topic.
type Result struct {
	Outcome Outcome
	Drift   []Drift
}

// Drift is one difference between an existing topic and its [Spec].
type Drift struct{ Setting, Want, Have string }

func (d Drift) String() string {
	return fmt.Sprintf("%s is %s, not %s", d.Setting, cmp.Or(d.Have, "unset"), cmp.Or(d.Want, "unset"))
}

// Compare reports on a topic and changes nothing.
func Compare(ctx context.Context, admin *kadm.Client, spec Spec) (Result, error) {
	layout, err := Describe(ctx, admin, spec.Name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return Result{Outcome: Missing}, nil
	}
	if err != nil {
		return Result{}, err
	}
	result := Result{Outcome: Exists}
	count := func(setting string, want, have int) {
		if want != 0 && want != have {
			result.Drift = append(result.Drift, Drift{setting, strconv.Itoa(want), strconv.Itoa(have)})
		}
	}
	count("partitions", int(spec.Partitions), layout.Partitions)
	count("replication factor", int(spec.ReplicationFactor), layout.ReplicationFactor)
	if len(spec.Configs) == 0 {
		return result, nil
	}
	configs, err := Configs(ctx, admin, spec.Name)
	if err != nil && !errors.Is(err, ErrNoConfigs) {
		return Result{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Configs)) {
		if want := spec.Configs[key]; err != nil {
			result.Drift = append(result.Drift, Drift{key, want, "hidden by the broker"})
		} else if !sameValue(want, configs[key]) {
			result.Drift = append(result.Drift, Drift{key, want, configs[key]})
		}
	}
	return result, nil
}

// Ensure creates the topic unless it exists, and returns once the broker lists it. Many calls may
// run at once. An existing topic needs no right to create.
func Ensure(ctx context.Context, admin *kadm.Client, spec Spec) (Result, error) {
	result, err := Compare(ctx, admin, spec)
	if err != nil || result.Outcome == Exists {
		return result, err
	}
	responses, err := create(ctx, admin, spec, spec.Name)
	response := responses[spec.Name]
	switch err = cmp.Or(err, response.Err); {
	case err == nil:
		return AwaitCreated(ctx, admin, spec)
	case errors.Is(err, kerr.TopicAlreadyExists): // somebody else was first
		return awaitListed(ctx, admin, spec)
	case response.ErrMessage != "":
		err = fmt.Errorf("%w (%s)", err, response.ErrMessage)
	}
	return Result{}, fmt.Errorf("create topic %s: %w", spec.Name, err)
}

// AwaitCreated reports on a topic that [CreateMany] has created, once the broker lists it.
func AwaitCreated(ctx context.Context, admin *kadm.Client, spec Spec) (Result, error) {
	result, err := awaitListed(ctx, admin, spec)
	if err == nil {
		result.Outcome = Created
	}
	return result, err
}

// awaitListed is needed because brokers learn of a new topic a moment after the controller has answered.
func awaitListed(ctx context.Context, admin *kadm.Client, spec Spec) (result Result, err error) {
	if backoff.Until(ctx, func() error {
		result, err = Compare(ctx, admin, spec)
		if result.Outcome == Missing || errors.Is(err, kerr.UnknownTopicOrPartition) {
			return kerr.UnknownTopicOrPartition
		}
		return nil
	}) != nil {
		return Result{}, fmt.Errorf("topic %s was created, but the broker does not list it yet: %w", spec.Name, ctx.Err())
	}
	return result, err
}

// CreateMany creates topics that are alike in one request, since Kafka takes tens of milliseconds
// over each request. It returns those that it created, and leaves the others to [Ensure], which
// says what is wrong with them.
func CreateMany(ctx context.Context, admin *kadm.Client, specs []Spec) (created map[string]bool) {
	// A controller refuses a request that makes over 10,000 topics, partitions and settings.
	const mostTopics, mostRecords = 100, 2000
	alike := map[string][]Spec{}
	for _, spec := range specs {
		shape := fmt.Sprintf("%d %d %q", spec.Partitions, spec.ReplicationFactor, spec.Configs)
		alike[shape] = append(alike[shape], spec)
	}
	created = map[string]bool{}
	for _, group := range alike {
		records := 1 + int(group[0].Partitions) + len(group[0].Configs)
		for batch := range slices.Chunk(group, max(1, min(mostTopics, mostRecords/records))) {
			names := make([]string, len(batch))
			for i, spec := range batch {
				names[i] = spec.Name
			}
			responses, err := create(ctx, admin, batch[0], names...)
			if err != nil {
				return created
			}
			for name, response := range responses {
				created[name] = response.Err == nil
			}
		}
	}
	return created
}

// create gives each of the names the spec's partitions, replicas and settings.
func create(ctx context.Context, admin *kadm.Client, spec Spec, names ...string) (kadm.CreateTopicResponses, error) {
	const brokersDefault = -1
	configs := map[string]*string{}
	for key, value := range spec.Configs {
		configs[key] = &value
	}
	return admin.CreateTopics(ctx, cmp.Or(spec.Partitions, brokersDefault), cmp.Or(spec.ReplicationFactor, brokersDefault), configs, names...)
}
