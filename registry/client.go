package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/format"
)

// ErrLoginRefused is in the error for a request that the registry answers with 401 or 403.
var ErrLoginRefused = errors.New("the schema registry refuses the login")

// Garbage that looks like ids must not flood the registry. Confluent Cloud allows 75 reads a second.
const (
	lookupsPerSecond = 50
	lookupBurst      = 200
)

// client makes the requests, and says of each failure whose trouble it is.
type client struct {
	servers []*sr.Client
	// preferred is the index of the server that answered last.
	preferred atomic.Int32
	lookups   *rate.Limiter
	rechecks  *rate.Limiter
}

func newClient(settings Settings) (*client, error) {
	urls, httpClient, err := settings.Client()
	if err != nil {
		return nil, err
	}
	httpClient.Transport = boundedAnswers{httpClient.Transport}
	c := &client{lookups: rate.NewLimiter(lookupsPerSecond, lookupBurst), rechecks: rate.NewLimiter(rechecksPerSecond, recheckBurst)}
	for _, address := range urls {
		server, err := sr.NewClient(sr.URLs(address), sr.HTTPClient(httpClient), sr.UserAgent("waybill"))
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

// refusal is the registry's own answer that it lacks something, or will not take it.
type refusal struct {
	status, code int
	message      string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the schema registry answers %d: %.300s", r.code, r.message)
}

func isNotFound(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == http.StatusNotFound
}

// ask tries each server until one answers. The error is a [*refusal], or else [format.Unavailable].
func ask[T any](ctx context.Context, c *client, request func(*sr.Client) (T, error)) (answer T, err error) {
	if len(c.servers) == 0 {
		return answer, errors.New("no schema registry is set: set WAYBILL_SCHEMA_REGISTRY_URL")
	}
	first := int(c.preferred.Load())
	for i := range c.servers {
		next := (first + i) % len(c.servers)
		answer, err = request(c.servers[next])
		err = classify(err)
		if !format.IsUnavailable(err) {
			c.preferred.Store(int32(next))
			break
		}
		if ctx.Err() != nil {
			break
		}
	}
	return answer, err
}

// classify quotes no answer but the registry's own refusal. A proxy's may repeat the request's headers.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return format.Unavailable(fmt.Errorf("the schema registry cannot be reached: %w", failure.Err))
	}
	answer, ok := errors.AsType[*sr.ResponseError](err)
	switch {
	case !ok:
		return format.Unavailable(fmt.Errorf("the schema registry gives no usable answer: %w", err))
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return format.Unavailable(fmt.Errorf("%w (HTTP %d)", ErrLoginRefused, answer.StatusCode))
	case answer.StatusCode == http.StatusNotFound && answer.ErrorCode/100 == http.StatusNotFound,
		answer.StatusCode == http.StatusConflict, answer.StatusCode == http.StatusUnprocessableEntity:
		return &refusal{answer.StatusCode, answer.ErrorCode, answer.Message}
	case answer.StatusCode == http.StatusNotFound || answer.StatusCode < http.StatusBadRequest:
		// A registry's own 404 has a code such as 40403. This one says nothing of any schema.
		return format.Unavailable(fmt.Errorf("WAYBILL_SCHEMA_REGISTRY_URL is not that of a schema registry: it answers HTTP %d", answer.StatusCode))
	}
	return format.Unavailable(fmt.Errorf("the schema registry answers HTTP %d", answer.StatusCode))
}

func (c *client) check(ctx context.Context) error {
	ctx = sr.WithParams(ctx, sr.Limit(1))
	_, err := ask(ctx, c, func(server *sr.Client) ([]string, error) { return server.Subjects(ctx) })
	return err
}

func (c *client) register(ctx context.Context, subject string, s sr.Schema) (int, error) {
	const assignedByRegistry = -1
	return ask(ctx, c, func(server *sr.Client) (int, error) {
		return server.RegisterSchema(ctx, subject, s, assignedByRegistry, assignedByRegistry)
	})
}

// maxAnswerBytes leaves room for JSON's escapes in the largest schema.
const maxAnswerBytes = 4 * maxSchemaBytes

// boundedAnswers fails the reading of an answer that is too long.
type boundedAnswers struct{ next http.RoundTripper }

func (b boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
