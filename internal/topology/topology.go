// Package topology holds a catalog against a broker, and draws it. Like package
// topics, on which it builds, it never deletes or alters a topic.
package topology

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/catalog"
	"github.com/waybill-go/waybill/internal/glob"
	"github.com/waybill-go/waybill/internal/topicname"
	"github.com/waybill-go/waybill/internal/topics"
)

const (
	atOnce   = 8
	patience = time.Minute // for each topic
)

// Failed is the outcome of a topic that could not be read or created.
const Failed topics.Outcome = "failed"

// Report is how a broker stands to a catalog.
type Report struct {
	Topics []Topic `json:"topics"`
	// Unlisted are topics with an input topic's default name that the catalog
	// lacks. They are not drift: another catalog may have them.
	Unlisted []string `json:"unlisted"`
}

// Topic is the verdict on one of the catalog's topics.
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

// Action is [topics.Compare] for a plan, or [topics.Ensure] to apply it.
type Action func(context.Context, *kadm.Client, topics.Spec) (topics.Result, error)

// Run takes the action on each topic. One that fails does not stop the others.
// An error means that the broker could not be used at all, or that ctx ended.
func Run(ctx context.Context, admin *kadm.Client, c *catalog.Catalog, act Action) (Report, error) {
	wanted := c.Topics()
	unlisted, err := findUnlisted(ctx, admin, wanted)
	if err != nil {
		return Report{}, err
	}
	report := Report{Topics: make([]Topic, len(wanted)), Unlisted: unlisted}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, topic := range wanted {
		group.Go(func() error {
			report.Topics[i] = runOne(ctx, admin, topic, act)
			return ctx.Err()
		})
	}
	err = group.Wait()
	return report, err
}

func runOne(ctx context.Context, admin *kadm.Client, t catalog.Topic, act Action) Topic {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err := act(ctx, admin, topics.Spec{Name: t.Name, Partitions: t.Partitions, ReplicationFactor: t.ReplicationFactor, Configs: t.Config})
	if err != nil {
		return Topic{Name: t.Name, Outcome: Failed, Error: err.Error()}
	}
	verdict := Topic{Name: t.Name, Outcome: result.Outcome}
	for _, drift := range result.Drift {
		verdict.Drift = append(verdict.Drift, Drift(drift))
	}
	return verdict
}

func findUnlisted(ctx context.Context, admin *kadm.Client, wanted []catalog.Topic) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	existing, err := admin.ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the broker's topics: %w", err)
	}
	for _, topic := range wanted {
		delete(existing, topic.Name)
	}
	input := glob.New(topicname.Input("*"))
	return slices.DeleteFunc(append([]string{}, existing.Names()...), func(name string) bool { return !input.Matches(name) }), nil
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
