package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sharedRange is the range strategy, which the other adapters' clients have in
// common (KAF-6), made safe to fall back to.
//
// Among ourselves we rebalance cooperatively, and keep working while we rejoin.
// When another adapter joins, the group falls back to range, which assumes that
// all members have stopped: the newcomer would get partitions that we still run.
// So a member says that it still has partitions, and the leader then assigns
// none. The members drain, commit and rejoin, and the next round assigns them all.
//
// Kafka keeps a group's leader, so it is one of us unless it leaves in that very
// rebalance.
type sharedRange struct {
	kgo.GroupBalancer
	// claimed means that our latest join said that we still have partitions. owesRejoin
	// means that the group then chose range, so that nothing was assigned.
	claimed, owesRejoin atomic.Bool
}

// stillWorking is the user data of a member that joins with partitions.
const stillWorking = "waybill: still working"

func newSharedRange() *sharedRange { return &sharedRange{GroupBalancer: kgo.RangeBalancer()} }

func (b *sharedRange) JoinGroupMetadata(topics []string, assigned map[string][]int32, _ int32) []byte {
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Topics = topics
	b.claimed.Store(len(assigned) > 0)
	if len(assigned) > 0 {
		metadata.UserData = []byte(stillWorking)
	}
	return metadata.AppendTo(nil)
}

func (b *sharedRange) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	if !slices.ContainsFunc(members, isStillWorking) {
		return b.GroupBalancer.MemberBalancer(members)
	}
	balancer, err := kgo.NewConsumerBalancer(assignNothing{}, members)
	return balancer, balancer.MemberTopics(), err
}

func isStillWorking(member kmsg.JoinGroupResponseMember) bool {
	var metadata kmsg.ConsumerMemberMetadata
	return metadata.ReadFrom(member.ProtocolMetadata) == nil && string(metadata.UserData) == stillWorking
}

type assignNothing struct{}

func (assignNothing) Balance(b *kgo.ConsumerBalancer, _ map[string]int32) kgo.IntoSyncAssignment {
	return b.NewPlan()
}

func (b *sharedRange) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	b.owesRejoin.Store(b.claimed.Load())
	return b.GroupBalancer.ParseSyncAssignment(assignment)
}

// onAssigned asks for the next round. The client has revoked our partitions by now.
func (b *sharedRange) onAssigned(_ context.Context, client *kgo.Client, _ map[string][]int32) {
	if b.owesRejoin.Swap(false) {
		client.ForceRebalance()
	}
}
