package client

import (
	"cmp"
	"context"
	"strconv"

	"github.com/waybill-go/waybill/api"
)

// Search lists messages, newest first: those of one integration, or with "" of all that the token may read.
func (c *Client) Search(ctx context.Context, integration string, filter api.Filter, page api.Page) (api.MessagePage, error) {
	return list(ctx, c, filtered(across(integration, "messages"), filter), page,
		func(p *api.MessagePage) (*[]api.Message, string) { return &p.Messages, p.NextCursor })
}

// Timeline returns all that happened to the messages that a search finds, oldest first. The
// filter must name an id, correlation id, key or tag. It gives one page: the newest messages,
// up to 100, and a cursor for those before them.
func (c *Client) Timeline(ctx context.Context, integration string, filter api.Filter, page api.Page) (api.Timeline, error) {
	to := filtered(across(integration, "timeline"), filter).with("cursor", page.Cursor)
	return get[api.Timeline](ctx, c, to.with("limit", strconv.Itoa(min(cmp.Or(page.Limit, defaultLimit), maxPage))))
}

// Message returns a message's timeline, its steps and what waits behind it.
func (c *Client) Message(ctx context.Context, integration, id string) (api.MessageDetail, error) {
	return get[api.MessageDetail](ctx, c, atMessage(integration, id))
}

// Payload returns the payload and headers of an attempt, or with 0 of the latest. The read is audited.
func (c *Client) Payload(ctx context.Context, integration, id string, attempt int32) (api.Payload, error) {
	to := atMessage(integration, id, "payload")
	if attempt != 0 {
		to = to.with("attempt", strconv.Itoa(int(attempt)))
	}
	return get[api.Payload](ctx, c, to)
}

// ErrorBodies returns the answers that a message's failed steps have kept. The read is audited.
func (c *Client) ErrorBodies(ctx context.Context, integration, id string) (api.ErrorBodies, error) {
	return get[api.ErrorBodies](ctx, c, atMessage(integration, id, "error-bodies"))
}

// Resend sends a message again as its next attempt, and does not wait for the
// outcome. It also sends one that is overtaken, so look at the OvertakenBy of
// [Client.Message] first.
func (c *Client) Resend(ctx context.Context, integration, id string, request api.ResendRequest) (api.ResendReceipt, error) {
	return post[api.ResendReceipt](ctx, c, atMessage(integration, id, "resend"), request)
}

// Skip gives up on a failed or waiting message, and frees its key.
func (c *Client) Skip(ctx context.Context, integration, id string, by api.Requester) (api.MessageReceipt, error) {
	return post[api.MessageReceipt](ctx, c, atMessage(integration, id, "skip"), by)
}

// CompleteHandoff records that the outside job has done the message's work.
func (c *Client) CompleteHandoff(ctx context.Context, integration, id string, by api.Requester) (api.MessageReceipt, error) {
	return post[api.MessageReceipt](ctx, c, atMessage(integration, id, "handoff", "complete"), by)
}

// FailHandoff dead-letters a handed-off message, with the reason as its failure.
func (c *Client) FailHandoff(ctx context.Context, integration, id string, by api.Requester) (api.MessageReceipt, error) {
	return post[api.MessageReceipt](ctx, c, atMessage(integration, id, "handoff", "fail"), by)
}

// Comment adds a note to a message's timeline.
func (c *Client) Comment(ctx context.Context, integration, id string, request api.CommentRequest) (api.MessageReceipt, error) {
	return post[api.MessageReceipt](ctx, c, atMessage(integration, id, "comments"), request)
}
