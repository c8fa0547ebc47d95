// Package oauthtoken shares an OAuth2 access token among its users, and renews it in good time.
package oauthtoken

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

const (
	// A token serves for half of its life, and at most maxReuse.
	maxReuse = 5 * time.Minute
	// Pause is the least time between two requests, however often the endpoint or a server refuses.
	Pause = time.Second
)

// Cache is safe for concurrent use, and runs nothing in the background.
type Cache struct {
	// For says in the log what the tokens are for.
	For string
	// Fetch asks the endpoint for a token. Its error is logged, and must quote no secret.
	Fetch func(context.Context) (*oauth2.Token, error)
	Log   *slog.Logger

	mu    sync.Mutex
	token *oauth2.Token // nil before the first
	// failure is that of the latest request.
	failure error
	// asked is when the latest request ended, and renewAt is when the next is due.
	asked, renewAt time.Time
}

// Current renews the token if that is due. While the endpoint fails, the old token serves until it expires.
func (c *Cache) Current(ctx context.Context) (*oauth2.Token, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !time.Now().Before(c.renewAt) {
		token, err := c.Fetch(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err() // one caller has given up, which is no reason to fail the others
		}
		if err != nil && c.failure == nil {
			c.Log.Warn("no new token for "+c.For+" was issued", "cause", err.Error())
		}
		c.asked, c.failure = time.Now(), err
		reuse := Pause
		if err == nil {
			c.token = token
			reuse = maxReuse
			if !token.Expiry.IsZero() {
				reuse = min(reuse, time.Until(token.Expiry)/2)
			}
		}
		c.renewAt = c.asked.Add(reuse)
	}
	if c.failure != nil && (c.token == nil || !time.Now().Before(c.token.Expiry)) {
		return nil, c.failure
	}
	return c.token, nil
}

// RenewSoon follows a server's refusal of a token, which may have been revoked. It returns how
// long [Cache.Current] will go on giving that token.
func (c *Cache) RenewSoon(refused *oauth2.Token) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token != refused {
		return 0
	}
	c.renewAt = c.asked.Add(Pause)
	return max(0, time.Until(c.renewAt))
}

// Failure returns the error of the latest request, or nil if that gave a token.
func (c *Cache) Failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}
