package replay

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/journal/query"
)

// DirectoryConfig sets up a [Directory] of every integration in a database.
type DirectoryConfig struct {
	DB     *journal.DB
	Broker *broker.Client
	// TopicPattern and DLQTopic give the topics of an integration that has no heartbeat
	// (CFG-7). They default to bip.%s.in and bip.message.dlq.
	TopicPattern string
	DLQTopic     string
	// Format is as in [Config], for every integration.
	Format format.Format
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// NewDirectory returns a Directory of every integration in the database. It takes each
// one's settings from the heartbeat of its newest replica, and has no encryption keys.
func NewDirectory(config DirectoryConfig) *Directory {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &Directory{db: config.DB, log: config.Logger, codec: codec{config.Format}, members: wholeDatabase(config)}
}

type wholeDatabase DirectoryConfig

func (w wholeDatabase) names(ctx context.Context) ([]string, error) {
	return query.IntegrationNames(ctx, w.DB)
}

var errNoIntegration = refuse(CodeNotFound, "Integration not found.")

func (w wholeDatabase) service(ctx context.Context, name string) (*Service, error) {
	if !isStorable(name) {
		return nil, errNoIntegration
	}
	presence, err := query.ReadPresence(ctx, w.DB, name)
	if err != nil {
		return nil, err
	}
	if !presence.Known {
		return nil, errNoIntegration
	}
	config := configOf(name, cmp.Or(presence.Profile, w.assumedProfile(name)))
	config.DB, config.Broker, config.Logger = w.DB, w.Broker, w.Logger.With("integration", name)
	config.Format = w.Format
	config.OtherAdapter, config.Assumed = presence.OtherAdapter, presence.Profile == nil
	return New(config), nil
}

// assumedProfile stands in for the settings of an integration that another adapter runs
// (CFG-5 to CFG-7). Its capture mode is unknown, so a corrected payload is not stored.
func (w wholeDatabase) assumedProfile(name string) *query.Profile {
	return &query.Profile{
		ResendTopic: strings.ReplaceAll(cmp.Or(w.TopicPattern, topicname.Input("%s")), "%s", name),
		DLQTopic:    cmp.Or(w.DLQTopic, topicname.DLQ), Group: name,
		Payloads: contract.PayloadPolicy{Mode: contract.StorageMetadataOnly}, Ledger: true, TopicNamed: true,
	}
}

func (w wholeDatabase) ownerOf(ctx context.Context, messageID string) (string, error) {
	if messageID == "" || !isStorable(messageID) {
		return "", nil
	}
	return query.IntegrationOf(ctx, w.DB, model.ID(messageID))
}

func (w wholeDatabase) profile(name string, newest *query.Profile) query.Profile {
	return *cmp.Or(newest, w.assumedProfile(name))
}

// wholeAudit is nil, which also selects the denials that were about no integration.
func (wholeDatabase) wholeAudit() []string { return nil }

func (wholeDatabase) storeTrouble() []api.Reason { return nil }
