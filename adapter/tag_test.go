package adapter_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

func TestTagsAddUpOverTries(t *testing.T) {
	result := run(t, func(_ context.Context, m *adapter.Message) error {
		m.Tag(" Order ", " A=1 ")
		m.Tag("customer", " ")
		m.Tag("try", strconv.Itoa(min(m.Try, 2)))
		return errors.New("refused")
	})
	assert.Equal(t, []contract.Tag{{Name: "order", Value: "A=1"}, {Name: "try", Value: "1"}, {Name: "try", Value: "2"}}, result.Tags)
}

func TestATagPastALimitIsDroppedWithOneWarning(t *testing.T) {
	for cause, tag := range map[string]contract.Tag{
		"ASCII letters":     {Name: "order number", Value: "private"},
		"1 to 64":           {Name: strings.Repeat("n", 65), Value: "private"},
		"at most 256 bytes": {Name: "order", Value: strings.Repeat("private", 37)},
		"without NUL":       {Name: "order", Value: "private\x00"},
		"must be UTF-8":     {Name: "order", Value: "private\xff"},
		"with credentials":  {Name: "link", Value: "https://user:private@erp.example"},
	} {
		var log strings.Builder
		result := adaptertest.New(adapter.Config{}, adapter.HandlerFunc(func(_ context.Context, m *adapter.Message) error {
			m.Tag(tag.Name, tag.Value)
			m.Tag(tag.Name, tag.Value)
			return nil
		}), adapter.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))).Deliver(t.Context(), adaptertest.Message{})
		assert.Equal(t, adaptertest.Completed, result.Outcome)
		assert.Empty(t, result.Tags)
		assert.Equal(t, 1, strings.Count(log.String(), cause), log.String())
		assert.NotContains(t, log.String(), "private")
	}
}

func TestConcurrentTagsStopAtTheLimit(t *testing.T) {
	result := run(t, func(_ context.Context, m *adapter.Message) error {
		var tagging sync.WaitGroup
		for line := range 40 {
			tagging.Go(func() { m.Tag("line", strconv.Itoa(line)) })
		}
		tagging.Wait()
		return nil
	})
	assert.Len(t, result.Tags, contract.MaxTags)
}
