package replay

import (
	"context"
	"log/slog"
	"slices"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/query"
)

// Directory is the integrations that a server offers: one in a replica, and every one in
// the database in a console. It is safe for concurrent use.
type Directory struct {
	db      *journal.DB
	log     *slog.Logger
	codec   codec
	members members
}

// members says which integrations a [Directory] has.
type members interface {
	names(ctx context.Context) ([]string, error)
	service(ctx context.Context, name string) (*Service, error)
	// ownerOf returns the integration that answers for a message, or "" if none does.
	ownerOf(ctx context.Context, messageID string) (string, error)
	// profile returns the integration's settings. newest is that of its newest heartbeat, or nil.
	profile(name string, newest *query.Profile) query.Profile
	// wholeAudit returns the names by which [query.ReadAudit] lists all that the directory may show.
	wholeAudit() []string
	// storeTrouble returns why the replica that this runs in, if any, cannot use the journal.
	storeTrouble() []api.Reason
}

// Visible says which integrations a list may include. Nil allows all.
type Visible func(integration string) bool

// Ready returns nil once the store has been checked.
func (d *Directory) Ready() error { return needChecked(d.db) }

// For returns the Service of an integration, with that integration's present settings.
func (d *Directory) For(ctx context.Context, integration string) (*Service, error) {
	if err := d.Ready(); err != nil {
		return nil, err
	}
	return d.members.service(ctx, integration)
}

// Owner returns the Service of the integration that has journalled the id. A
// Directory of one integration returns that one, without looking.
func (d *Directory) Owner(ctx context.Context, messageID string) (*Service, error) {
	if err := d.Ready(); err != nil {
		return nil, err
	}
	name, err := d.members.ownerOf(ctx, messageID)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, errNotFound
	}
	return d.members.service(ctx, name)
}

// Names lists the visible integrations. The list is never nil.
func (d *Directory) Names(ctx context.Context, visible Visible) ([]string, error) {
	if err := needOperations(d.db); err != nil {
		return nil, err
	}
	all, err := d.members.names(ctx)
	hidden := func(name string) bool { return visible != nil && !visible(name) }
	return slices.DeleteFunc(append([]string{}, all...), hidden), err
}

// DirectoryOf returns a Directory that has just the Service's integration.
func DirectoryOf(s *Service) *Directory {
	return &Directory{db: s.db, log: s.log, codec: s.codec, members: oneIntegration{s}}
}

type oneIntegration struct{ only *Service }

func (o oneIntegration) names(context.Context) ([]string, error) {
	return []string{o.only.Integration()}, nil
}

func (o oneIntegration) service(_ context.Context, name string) (*Service, error) {
	if name != o.only.Integration() {
		return nil, refuse(CodeNotFound, "Integration not found: this is %q.", o.only.Integration())
	}
	return o.only, nil
}

func (o oneIntegration) ownerOf(context.Context, string) (string, error) {
	return o.only.Integration(), nil
}

func (o oneIntegration) profile(string, *query.Profile) query.Profile { return o.only.Profile() }

func (o oneIntegration) wholeAudit() []string { return []string{o.only.Integration()} }

func (o oneIntegration) storeTrouble() []api.Reason { return o.only.storeTrouble() }
