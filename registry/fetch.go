package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/registry/internal/codec"
)

// The limits of one schema with all that it refers to.
const (
	maxSchemaBytes = 4 << 20
	maxReferences  = 500
)

// One server of a registry can learn of a schema a moment after another has given its id to a producer.
// So an unknown id is asked for once more, unless there are so many that they are surely garbage.
const (
	recheckAfter      = 500 * time.Millisecond
	rechecksPerSecond = 0.2
	recheckBurst      = 3
)

// maxQueueing is how long a look-up may wait for its turn.
const maxQueueing = 10 * time.Second

// schema fetches and compiles a schema. The size is that of its text and its references'.
func (c *client) schema(id schemaID) (_ *schema, size int, err error) {
	if len(c.servers) == 0 {
		return nil, 0, format.ErrNoRegistry
	}
	ctx := context.Background() // the HTTP client limits each request
	if err := c.awaitTurn(ctx); err != nil {
		return nil, 0, err
	}
	source, err := c.byID(ctx, id)
	if isNotFound(err) && c.rechecks.Allow() {
		time.Sleep(recheckAfter)
		source, err = c.byID(ctx, id)
	}
	switch {
	case isNotFound(err):
		return nil, 0, fmt.Errorf("it names the schema %s, which the registry does not have", id)
	case err != nil:
		return nil, 0, format.Unavailable(err)
	case source.Schema == "":
		return nil, 0, format.Unavailable(errors.New("WAYBILL_SCHEMA_REGISTRY_URL is not that of a schema registry: its answer has no schema"))
	}
	found := references{client: c, seen: map[sr.SchemaReference]bool{}}
	var s *schema
	err = found.add(ctx, source)
	if err == nil {
		s, err = compile(source, found.list)
	}
	if err != nil && !format.IsUnavailable(err) {
		err = fmt.Errorf("its schema %s cannot be used: %.400s", id, err.Error())
	}
	return s, found.size, err
}

func (c *client) awaitTurn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxQueueing)
	defer cancel()
	if c.lookups.Wait(ctx) != nil {
		return format.Unavailable(errors.New("too many schemas are being looked up in the registry"))
	}
	return nil
}

func (c *client) byID(ctx context.Context, id schemaID) (sr.Schema, error) {
	return ask(ctx, c, func(server *sr.Client) (sr.Schema, error) {
		if id.number != 0 {
			return server.SchemaByID(ctx, int(id.number))
		}
		found, err := server.SchemaByGUID(ctx, id.String())
		return found.Schema, err
	})
}

// references collects what a schema refers to, each after what it refers to in turn.
type references struct {
	client *client
	seen   map[sr.SchemaReference]bool
	list   []codec.Reference
	size   int
}

func (r *references) add(ctx context.Context, source sr.Schema) error {
	r.size += len(source.Schema)
	if r.size > maxSchemaBytes {
		return fmt.Errorf("it has more than %d MiB with its references", maxSchemaBytes>>20)
	}
	for _, reference := range source.References {
		if r.seen[reference] {
			continue
		}
		r.seen[reference] = true
		if len(r.seen) > maxReferences {
			return fmt.Errorf("it has more than %d references", maxReferences)
		}
		// Old messages outlive the deletion of a version.
		withDeleted := sr.WithParams(ctx, sr.ShowDeleted)
		found, err := ask(ctx, r.client, func(server *sr.Client) (sr.SubjectSchema, error) {
			return server.SchemaByVersion(withDeleted, reference.Subject, reference.Version)
		})
		if err != nil {
			return fmt.Errorf("the reference to version %d of %.200q: %w", reference.Version, reference.Subject, err)
		}
		if err := r.add(ctx, found.Schema); err != nil {
			return err
		}
		r.list = append(r.list, codec.Reference{Name: reference.Name, Text: found.Schema.Schema})
	}
	return nil
}

// version names the schema of a subject's version.
type version struct {
	byNumber schemaID
	// forHeader is the GUID, or the number if the registry has no GUIDs.
	forHeader schemaID
}

func (c *client) latest(subject string) (_ version, size int, err error) {
	const latestVersion = -1
	ctx := context.Background() // the HTTP client limits each request
	if err := c.awaitTurn(ctx); err != nil {
		return version{}, 0, err
	}
	found, err := ask(ctx, c, func(server *sr.Client) (sr.SubjectSchema, error) {
		return server.SchemaByVersion(ctx, subject, latestVersion)
	})
	switch {
	case isNotFound(err):
		return version{}, 0, format.Unavailable(fmt.Errorf("%w %.300q: register a schema for it", format.ErrNoSubject, subject))
	case err != nil:
		return version{}, 0, err
	case found.ID <= 0 || found.ID > math.MaxInt32:
		return version{}, 0, format.Unavailable(errors.New("WAYBILL_SCHEMA_REGISTRY_URL is not that of a schema registry: its answer has no id"))
	}
	id := schemaID{number: int32(found.ID)}
	if guid, err := uuid.Parse(found.GUID); err == nil {
		return version{id, schemaID{guid: guid}}, len(subject), nil
	}
	return version{id, id}, len(subject), nil
}
