package client

import (
	"context"

	"github.com/waybill-go/waybill/api"
)

// Caller is who the server takes a token for.
type Caller struct {
	// Identity is the name that the audit uses.
	Identity string  `json:"identity"`
	Grants   []Grant `json:"grants"`
}

// Grant is a role on one integration, or on all as "*".
type Grant struct {
	Role        string `json:"role"`
	Integration string `json:"integration"`
}

// WhoAmI returns the token's identity and roles.
func (c *Client) WhoAmI(ctx context.Context) (Caller, error) {
	return get[Caller](ctx, c, at("whoami"))
}

// Audit lists the audit log, newest first: that of one integration, or with "" of all that the token may read.
func (c *Client) Audit(ctx context.Context, integration string, filter api.AuditFilter, page api.Page) (api.AuditPage, error) {
	return list(ctx, c, filtered(across(integration, "audit"), filter), page,
		func(p *api.AuditPage) (*[]api.Action, string) { return &p.Actions, p.NextCursor })
}
