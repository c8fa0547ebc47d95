package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/journal"
	"github.com/waybill-go/waybill/journal/query"
)

// The journal has a key's bytes, and an operator types its JSON. So a search encodes what was
// typed with each schema that the journal's keys were written with, and looks for all the results.

const (
	notSearched = "Keys in a registry format were not all searched"
	// parallelSchemas is how many schemas a search fetches at a time.
	parallelSchemas = 8
)

// addEncodedKeys makes the selection also match its Key and Any in every schema of its integrations'
// keys. gap says which keys it still cannot match. If the registry is unavailable, the error has
// [CodeRegistryUnavailable], and the selection has what could be encoded without it.
func (c codec) addEncodedKeys(ctx context.Context, db *journal.DB, s *query.Selection, wait time.Duration) (gap string, err error) {
	if s.Key == "" && s.Any == "" {
		return "", nil
	}
	schemas, all, err := query.ReadKeySchemas(ctx, db, s.Integrations)
	if err != nil {
		return "", err
	}
	if !all {
		gap = fmt.Sprintf("%s: an integration's keys have more than %d schemas.", notSearched, query.MaxKeySchemas)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	samples := make([]keySample, len(schemas))
	var fetches errgroup.Group
	fetches.SetLimit(parallelSchemas)
	for i, records := range schemas {
		fetches.Go(func() error {
			samples[i] = c.readableSample(ctx, records)
			return nil
		})
	}
	_ = fetches.Wait() // each sample has its own error
	for _, sample := range samples {
		switch {
		case format.IsUnavailable(sample.err):
			err = formatRefusal(notSearched, sample.err)
		case sample.err != nil:
			gap = cmp.Or(gap, withCause(notSearched+", since one cannot be decoded", sample.err))
		case sample.decoded != nil:
			s.EncodedKey = append(s.EncodedKey, c.encodeTyped(ctx, sample, s.Key)...)
			s.EncodedAny = append(s.EncodedAny, c.encodeTyped(ctx, sample, s.Any)...)
		}
	}
	return gap, err
}

// keySample is a key that stands for its schema. It is empty if the codec covers no such key.
type keySample struct {
	format.Data
	decoded json.RawMessage
	err     error
}

func (c codec) readableSample(ctx context.Context, records query.KeySamples) (sample keySample) {
	for _, r := range records {
		data := format.Data{Topic: r.Topic, IsKey: true, Bytes: r.Key, Headers: r.Headers}
		if !c.covers(data) {
			continue
		}
		sample.Data = data
		sample.decoded, sample.err = c.decode(ctx, data)
		if sample.err == nil || format.IsUnavailable(sample.err) {
			break
		}
	}
	return sample
}

// encodeTyped returns the keys of the sample's schema that an operator can mean by the text.
func (c codec) encodeTyped(ctx context.Context, sample keySample, text string) (keys [][]byte) {
	if text == "" || len(text) > api.MaxKeyBytes {
		return nil
	}
	for _, document := range readingsOf(text, sample.decoded) {
		key, err := c.reencode(ctx, sample.Data, document)
		if err != nil {
			continue // it is no key of this schema
		}
		keys = append(keys, key)
		if laidOut := inLayoutOf(sample.Bytes, document); laidOut != nil && !bytes.Equal(laidOut, key) {
			keys = append(keys, laidOut)
		}
	}
	return keys
}

// readingsOf returns the JSON documents that the text can stand for: itself, a string, or either
// as the first field of a key such as example. Further fields then have their defaults.
func readingsOf(text string, example json.RawMessage) (documents [][]byte) {
	quoted, _ := json.Marshal(text) // a string always encodes
	values := [][]byte{quoted}
	if json.Valid([]byte(text)) {
		values = append(values, []byte(text))
	}
	documents = slices.Clone(values)
	if parsed := gjson.ParseBytes(example); parsed.IsObject() {
		parsed.ForEach(func(name, _ gjson.Result) bool {
			for _, value := range values {
				documents = append(documents, fmt.Appendf(nil, "{%s:%s}", name.Raw, value))
			}
			return false
		})
	}
	return documents
}

// inLayoutOf returns the sample with the document's values in place of its own, or nil unless both are
// JSON objects with the same members. Producers of JSON Schema keys differ in white space and order.
func inLayoutOf(sample, document []byte) (key []byte) {
	const prefixBytes = 5
	if len(sample) > prefixBytes && sample[0] == 0 {
		key = slices.Clone(sample[:prefixBytes])
		sample = sample[prefixBytes:]
	}
	if !json.Valid(sample) || sample[0] != '{' {
		return nil
	}
	values := gjson.ParseBytes(document).Map()
	copied := 0
	for name, old := range gjson.ParseBytes(sample).ForEach {
		value, given := values[name.Str]
		if !given {
			return nil
		}
		delete(values, name.Str)
		key = append(append(key, sample[copied:old.Index]...), value.Raw...)
		copied = old.Index + len(old.Raw)
	}
	if len(values) > 0 || copied == 0 {
		return nil
	}
	return append(key, sample[copied:]...)
}

// keepEncodedKeys puts the encodings of its filter's key in a job's request, since the process that
// runs the job may have no registry.
func (s *Service) keepEncodedKeys(ctx context.Context, r *api.BulkRequest) error {
	if err := needOperations(s.db); err != nil {
		return err
	}
	selection := query.Selection{Filter: r.Filter, Integrations: []string{s.config.Integration}}
	_, err := s.codec.addEncodedKeys(ctx, s.db, &selection, changeSchemaWait)
	r.EncodedKey = joinKeys(selection.EncodedKey)
	r.EncodedAny = joinKeys(selection.EncodedAny)
	return err
}

func joinKeys(keys [][]byte) string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = base64.StdEncoding.EncodeToString(key)
	}
	return strings.Join(texts, " ")
}

func splitKeys(joined string) (keys [][]byte) {
	for text := range strings.FieldsSeq(joined) {
		key, _ := base64.StdEncoding.DecodeString(text) // joinKeys wrote it
		keys = append(keys, key)
	}
	return keys
}
