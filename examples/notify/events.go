package notify

import (
	"errors"
	"strings"
	"time"
)

// User is the payload of user.registered, and a part of most other events.
type User struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Validate also serves the events that embed a User.
func (u User) Validate() error {
	if !strings.Contains(u.Email, "@") {
		return errors.New("email must be an address")
	}
	return nil
}

// PasswordReset is the payload of user.password-reset.
type PasswordReset struct {
	User
	ExpiresAt time.Time `json:"expiresAt"`
}

// Validate refuses a reset without an expiry, which would pass for an expired one.
func (r PasswordReset) Validate() error {
	if r.ExpiresAt.IsZero() {
		return errors.New("expiresAt is required")
	}
	return r.User.Validate()
}

// OrderUpdate is the payload of every order.* event.
type OrderUpdate struct {
	User
	Order string `json:"order"`
}

// Invoice is the payload of every invoice.* event.
type Invoice struct {
	User
	Number string `json:"number"`
	Phone  string `json:"phone"` // optional
}

// Notice is what the mail and SMS gateways take. They hold the templates.
type Notice struct {
	To        string `json:"to"`
	Template  string `json:"template"`
	Name      string `json:"name"`
	Reference string `json:"reference,omitempty"`
}
