package broker

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/waybill-go/waybill/internal/kafka/inputs"
)

// Inputs is what the cluster says of an integration's input topics, by name.
type Inputs struct {
	Found map[string]Topic
	// Failed has the others: a listed topic that is missing or closed to us, or any that has no leader yet.
	Failed map[string]error
	// Leaders counts the brokers that lead a partition of those found.
	Leaders int
}

// Inputs describes the topics of a set in one request. A pattern finds only those that the login may see.
func (c *Client) Inputs(ctx context.Context, set inputs.Set) (Inputs, error) {
	request := kmsg.NewPtrMetadataRequest()
	if set.Pattern() == "" {
		request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	}
	for _, name := range set.Names() {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c.batched)
	if err != nil {
		return Inputs{}, err
	}
	described := Inputs{Found: map[string]Topic{}, Failed: map[string]error{}}
	leaders := map[int32]bool{}
	for _, metadata := range response.Topics {
		name := *cmp.Or(metadata.Topic, new(""))
		if !set.Has(name) {
			continue
		}
		if err := problemOf(name, metadata); err != nil {
			described.Failed[name] = err
		} else {
			described.Found[name] = c.topicOf(metadata, *cmp.Or(response.ClusterID, new("")))
		}
		for _, p := range metadata.Partitions {
			leaders[p.Leader] = true
		}
	}
	described.Leaders = len(leaders)
	return described, nil
}
