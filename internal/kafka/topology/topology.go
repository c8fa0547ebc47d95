// Package topology compares a catalog with a broker's topics, creates the missing ones, and draws the
// catalog as a graph. Like package topics, on which it builds, it never deletes or alters a topic.
package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/catalog"
	"github.com/waybill-go/waybill/internal/glob"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/internal/kafka/topics"
)

const (
	concurrency  = 8
	topicTimeout = time.Minute // for each topic
)

// Failed is the outcome of a topic that could not be read or created.
const Failed topics.Outcome = "failed"

// Report says how a broker's topics differ from a catalog.
type Report struct {
	Topics []Topic `json:"topics"`
	// Unlisted are topics with an input topic's default name that the catalog
	// lacks. They are not drift: another catalog may have them.
	Unlisted []string `json:"unlisted"`
}

// Topic is the result for one of the catalog's topics.
type Topic struct {
	Name    string         `json:"name"`
	Outcome topics.Outcome `json:"outcome"`
	Drift   []Drift        `json:"drift,omitempty"`
	Error   string         `json:"error,omitempty"`
}

// Drift is [topics.Drift] with the names that it has in JSON.
type Drift struct {
	Setting string `json:"setting"`
	Want    string `json:"want"`
	Have    string `json:"have"`
}

// Options say what [Run] does. The zero value is a plan, which changes nothing.
type Options struct {
	// Create applies the plan.
	Create bool
	// ReplicationFactor, unless it is zero, replaces the catalog's.
	ReplicationFactor int16
}

// Run reports on each topic. One that fails does not stop the others.
// An error means that the broker could not be used at all, or that ctx ended.
func Run(ctx context.Context, admin *kadm.Client, c *catalog.Catalog, options Options) (Report, error) {
	var wanted []topics.Spec
	for _, t := range c.Topics() {
		wanted = append(wanted, topics.Spec{
			Name: t.Name, Partitions: t.Partitions, ReplicationFactor: cmp.Or(options.ReplicationFactor, t.ReplicationFactor), Configs: t.Config,
		})
	}
	missing, unlisted, err := diffTopics(ctx, admin, wanted)
	if err != nil {
		return Report{}, err
	}
	var created map[string]bool
	if options.Create {
		created = topics.CreateMany(ctx, admin, missing)
	}
	report := Report{Topics: make([]Topic, len(wanted)), Unlisted: unlisted}
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, spec := range wanted {
		act := topics.Compare
		if created[spec.Name] {
			act = topics.AwaitCreated
		} else if options.Create {
			act = topics.Ensure
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, topicTimeout)
			defer cancel()
			result, err := act(ctx, admin, spec)
			report.Topics[i] = topicReport(spec.Name, result, err)
			return nil
		})
	}
	return report, cmp.Or(group.Wait(), ctx.Err())
}

func topicReport(name string, result topics.Result, err error) Topic {
	if errors.Is(err, kerr.InvalidReplicationFactor) {
		err = fmt.Errorf("%w (for a single broker, as in waybill dev, add --replication-factor 1)", err)
	}
	if err != nil {
		return Topic{Name: name, Outcome: Failed, Error: err.Error()}
	}
	topic := Topic{Name: name, Outcome: result.Outcome}
	for _, drift := range result.Drift {
		topic.Drift = append(topic.Drift, Drift(drift))
	}
	return topic
}

// diffTopics finds the wanted topics that the broker does not list, and its input topics that are not wanted.
func diffTopics(ctx context.Context, admin *kadm.Client, wanted []topics.Spec) (missing []topics.Spec, unlisted []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, topicTimeout)
	defer cancel()
	existing, err := admin.ListTopics(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("list the broker's topics: %w", err)
	}
	for _, spec := range wanted {
		if !existing.Has(spec.Name) {
			missing = append(missing, spec)
		}
		delete(existing, spec.Name)
	}
	input := glob.New(topicname.Input("*"))
	return missing, slices.DeleteFunc(append([]string{}, existing.Names()...), func(name string) bool { return !input.Matches(name) }), nil
}

// Count returns the number of topics with an outcome.
func (r Report) Count(outcome topics.Outcome) int {
	return r.count(func(t Topic) bool { return t.Outcome == outcome })
}

// Drifted returns the number of topics that exist and differ from the catalog.
func (r Report) Drifted() int { return r.count(func(t Topic) bool { return len(t.Drift) > 0 }) }

func (r Report) count(is func(Topic) bool) (n int) {
	for _, topic := range r.Topics {
		if is(topic) {
			n++
		}
	}
	return n
}
