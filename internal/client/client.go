// Package client calls the operators' HTTP API, with the types of package api.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-go/waybill/api"
)

const (
	// timeout is longer than the server's own, so that its answer is what we report.
	timeout = 75 * time.Second
	// maxAnswerBytes has room for the largest payload that can be stored, in base64.
	maxAnswerBytes = 512 << 20
)

// Client is one server and one token.
type Client struct {
	base, token string
	http        *http.Client
}

// New takes the server's address with or without http:// and /admin. Its errors
// quote neither the address nor the token.
func New(address, token string) (*Client, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the server's address must be like https://waybill.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the server's address cannot have credentials or a query")
	case strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return nil, errors.New("the token must be one line, with nothing else")
	}
	return &Client{
		base: strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/admin"), token: token,
		// A redirect would turn a POST into a GET, or take the token elsewhere.
		http: &http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// Error is a call that did not succeed.
type Error struct {
	// Status is 0 when no answer came.
	Status int `json:"-"`
	// Code is empty when the answer was not the API's.
	Code string `json:"code"`
	Text string `json:"error"`
}

func (e *Error) Error() string { return e.Text }

// Passing reports whether the same call may work in a moment.
func (e *Error) Passing() bool { return e.Status == 0 || e.Status >= http.StatusInternalServerError }

// Route is a path under /admin, with its query.
type Route struct {
	segments []string
	query    url.Values
}

// At returns the route with these path segments, which may hold any text.
func At(segments ...string) Route { return Route{segments, url.Values{}} }

// With returns the route with a query parameter, or as it is for an empty value.
func (r Route) With(name, value string) Route {
	if value != "" {
		r.query = maps.Clone(r.query)
		r.query.Set(name, value)
	}
	return r
}

func (r Route) String() string {
	path := "/admin"
	for _, segment := range r.segments {
		path += "/" + url.PathEscape(segment)
	}
	return strings.TrimSuffix(path+"?"+r.query.Encode(), "?")
}

// Get reads a route.
func Get[Answer any](ctx context.Context, c *Client, route Route) (Answer, error) {
	return call[Answer](ctx, c, http.MethodGet, route, nil)
}

// Post sends a request to a route, once.
func Post[Answer, Request any](ctx context.Context, c *Client, route Route, request Request) (answer Answer, _ error) {
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	return call[Answer](ctx, c, http.MethodPost, route, body)
}

func call[Answer any](ctx context.Context, c *Client, method string, route Route, body []byte) (answer Answer, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+route.String(), bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return answer, cmp.Or[error](ctx.Err(), &Error{Text: fmt.Sprintf("no answer from %s: %v", c.base, errors.Unwrap(err))})
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	failure := &Error{Status: response.StatusCode}
	if response.StatusCode/100 == 2 {
		if decoder.Decode(&answer) == nil {
			return answer, nil
		}
	} else if decoder.Decode(failure) == nil && failure.Code != "" {
		return answer, failure
	}
	failure.Code, failure.Text = "", fmt.Sprintf("%s answered %s, but not as Waybill's API does", c.base, response.Status)
	return answer, cmp.Or[error](ctx.Err(), failure)
}

// maxPage is the most that the API gives at once.
const maxPage = 1000

// List reads pages from a cursor on, until it has limit items; 0 means all. It
// returns the last page with the items of all, so its cursor continues the list.
// parts points out a page's items, and returns its next cursor.
func List[Page, Item any](ctx context.Context, c *Client, route Route, from api.Page, parts func(*Page) (*[]Item, string)) (Page, error) {
	all := []Item{}
	for cursor := from.Cursor; ; {
		size := maxPage
		if from.Limit > 0 {
			size = min(size, from.Limit-len(all))
		}
		page, err := Get[Page](ctx, c, route.With("limit", strconv.Itoa(size)).With("cursor", cursor))
		if err != nil {
			return page, err
		}
		items, next := parts(&page)
		all, cursor = append(all, *items...), next
		if cursor == "" || from.Limit > 0 && len(all) >= from.Limit {
			*items = all
			return page, nil
		}
	}
}
