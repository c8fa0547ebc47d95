// Package client calls the operators' HTTP API, with the types of package api.
// It is what the waybill command uses, and links no Kafka or Postgres driver.
//
// A call has its token's roles, and is audited as any other. It is sent once,
// and ends with its context or after 75 s. A refusal, or no answer, is an [*Error].
//
// A method about one message takes its journalId or the producer's id. The
// integration may be empty, unless several have seen that producer's id.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/waybill-go/waybill/internal/httpconn"
)

const (
	// timeout is longer than the server's own, so that its answer is what we report.
	timeout = 75 * time.Second
	// maxAnswerBytes has room for the largest payload that can be stored, in base64.
	maxAnswerBytes = 512 << 20
)

// Client is one server and one token. It is safe for concurrent use.
type Client struct {
	base, token string
	http        *http.Client
}

// Option changes how a [Client] connects.
type Option func(*Client)

// WithTransport sends requests through the transport, as for a private CA or for
// tokens that are renewed. One that sets Authorization needs no token in [New].
func WithTransport(transport http.RoundTripper) Option {
	return func(c *Client) { c.http.Transport = httpconn.Adopt(transport) }
}

// New takes the address of a replica or of the console, with or without http://
// and /admin. Its errors quote neither the address nor the token.
func New(address, token string, options ...Option) (*Client, error) {
	address, token = strings.TrimSpace(address), strings.TrimSpace(token)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the server's address must be like https://waybill.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the server's address cannot have credentials or a query")
	case strings.ContainsFunc(token, unicode.IsControl):
		return nil, errors.New("the token must be one line, with nothing else")
	}
	c := &Client{
		base:  strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/admin"),
		token: strings.TrimPrefix(token, "Bearer "),
		// A redirect would turn a POST into a GET, or take the token elsewhere.
		http: &http.Client{
			Timeout: timeout, Transport: httpconn.Adopt(nil),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	for _, option := range options {
		option(c)
	}
	return c, nil
}

// String names the server, and keeps the token out of logs.
func (c *Client) String() string { return c.base }

// Error is a call that did not succeed.
type Error struct {
	// Status is the HTTP status, or 0 when no answer came.
	Status int `json:"-"`
	// Code is the API's stable name for the cause, such as NOT_REPLAYABLE. It is
	// empty when the answer was not the API's.
	Code string `json:"code"`
	Text string `json:"error"`
	// ReplayID is the resend that the failure is about, if any.
	ReplayID string `json:"replayId"`

	cause error
}

func (e *Error) Error() string { return e.Text }

// Unwrap returns why no answer came, or why it could not be read.
func (e *Error) Unwrap() error { return e.cause }

// Temporary reports whether the same call may work in a moment. A change that
// failed in this way may have been made all the same.
func (e *Error) Temporary() bool { return e.Status == 0 || e.Status >= http.StatusInternalServerError }

func get[Answer any](ctx context.Context, c *Client, to route) (Answer, error) {
	return call[Answer](ctx, c, http.MethodGet, to, nil)
}

func post[Answer, Request any](ctx context.Context, c *Client, to route, request Request) (answer Answer, _ error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // it would rewrite a payload that is published as JSON
	if err := encoder.Encode(request); err != nil {
		return answer, fmt.Errorf("write the request: %w", err)
	}
	return call[Answer](ctx, c, http.MethodPost, to, body.Bytes())
}

func call[Answer any](ctx context.Context, c *Client, method string, to route, body []byte) (answer Answer, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+to.String(), bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		cause := errors.Unwrap(err) // without the URL, which may hold a key or an id
		return answer, cmp.Or[error](ctx.Err(), &Error{Text: fmt.Sprintf("no answer from %s: %v", c.base, cause), cause: cause})
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode/100 == 2 {
		err = decoder.Decode(&answer)
		if err == nil {
			return answer, nil
		}
	} else {
		refusal := &Error{Status: response.StatusCode}
		err = decoder.Decode(refusal)
		if err == nil && refusal.Code != "" {
			return answer, refusal
		}
	}
	text := fmt.Sprintf("%s answered %s, but not as Waybill's API does", c.base, response.Status)
	return answer, cmp.Or[error](ctx.Err(), &Error{Status: response.StatusCode, Text: text, cause: err})
}
