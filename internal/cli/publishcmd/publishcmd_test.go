package publishcmd_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/waybill-go/waybill/internal/cli/publishcmd"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/publish"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// shell is a topic of one partition, and the way to it.
type shell struct {
	publishcmd.Options
	t         *testing.T
	kafka     *testenv.Broker
	publisher *publish.Publisher
	out       strings.Builder
}

func newShell(t *testing.T) *shell {
	s := &shell{t: t, kafka: testenv.Kafka(t)}
	s.Event.Topic = s.kafka.Topic(1, "max.message.bytes=20000")
	var err error
	s.publisher, err = publish.New(publish.Config{Kafka: publish.KafkaConfig{BootstrapServers: s.kafka.Addrs}})
	require.NoError(t, err)
	t.Cleanup(s.publisher.Close)
	return s
}

func (s *shell) file(text string) error { return s.lines(s.t.Context(), strings.NewReader(text)) }
func (s *shell) pipe(text string) error {
	return s.lines(s.t.Context(), io.MultiReader(strings.NewReader(text)))
}

func (s *shell) lines(ctx context.Context, input io.Reader) error {
	return publishcmd.Lines(ctx, s.publisher, input, s.Options, &s.out)
}

// written gives each record as its id, key and value.
func (s *shell) written() (records []string) {
	if count := int(s.kafka.Count(s.Event.Topic)); count > 0 {
		for _, r := range s.kafka.Read(s.Event.Topic, count) {
			records = append(records, fmt.Sprintf("%s %s %s", r.Headers[0].Value, r.Key, r.Value))
		}
	}
	return records
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	const one, two = `{"c": {"id": "é"}}`, `{"c": {"id": 12345678901234567890}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(one + "\r\n" + two + "\r\n")
	require.NoError(t, err)
	for _, text := range []string{one + "\n" + two, "\uFEFF" + one + "\r\n \r\n\uFEFF" + two + " \r\n\r\n", utf16} {
		s := newShell(t)
		s.Event.ID, s.KeyField = "run", "c.id"
		require.NoError(t, s.file(text))
		assert.Equal(t, []string{"run-1 é " + one, "run-2 12345678901234567890 " + two}, s.written())
		assert.Equal(t, "Acknowledged: 2 on "+s.Event.Topic+"\n", s.out.String())
	}
}

func TestABadLineStopsAFileBeforeItStarts(t *testing.T) {
	s := newShell(t)
	s.IDField = "id"
	for bad, cause := range map[string]string{
		`{"id": 2`: "line 3 is not valid JSON", `{"id": 2} {"id": 3}`: "line 3 is not valid JSON", "{\"id\": \"\xe9\"}": "line 3 is not UTF-8",
		`{}`: `line 3 has no field "id"`, `{"id": null}`: "line 3 has neither text nor a number",
		`{"id": "\u0000"}`: "line 3: the message id contains a NUL", strings.Repeat("[", 1<<20): "line 3 is not valid JSON",
	} {
		assert.ErrorContains(t, s.file("{\"id\": 1}\n\n"+bad+"\n{\"id\": 4}"), "nothing was published: "+cause)
	}
	assert.ErrorContains(t, s.file("1\r2\r"), "CR alone")
	assert.ErrorContains(t, s.file("[\n1\n]"), "turns an array into lines")
	assert.ErrorContains(t, s.file("\n\n"), "no line to send")
	assert.Empty(t, s.written())
}

func TestAFailureSaysWhereToGoOn(t *testing.T) {
	var large strings.Builder
	for large.Len() < 300<<10 {
		large.WriteString(rand.Text())
	}
	for bad, cause := range map[string]string{"oops": "line 3 is not valid JSON", `"` + large.String() + `"`: "too large"} {
		s := newShell(t)
		s.Event.ID, s.Event.Key = "run", "k"
		err := s.pipe("1\n2\n" + bad + "\n4\n")
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, "Every line up to 2 was acknowledged. Go on with --from-line 3")
		s.FromLine = 3
		require.NoError(t, s.pipe("1\n2\n3\n4\n"))
		assert.Equal(t, []string{"run-1 k 1", "run-2 k 2", "run-3 k 3", "run-4 k 4"}, s.written())
	}
}

func TestAnOpenPipeIsSentAsItComesAndCanBeInterrupted(t *testing.T) {
	s := newShell(t)
	input, typed := io.Pipe()
	defer typed.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.lines(ctx, input) }()
	fmt.Fprintln(typed, `{"n": 1}`)
	testenv.Eventually(t, "the line", func() bool { return s.kafka.Count(s.Event.Topic) == 1 })
	interrupt()
	assert.ErrorContains(t, <-ended, "interrupted\nEvery line up to 1 was acknowledged")
}

func TestOnePayloadIsJSONUnlessItSaysOtherwise(t *testing.T) {
	s := newShell(t)
	s.Event.ID = "m"
	one := func(text string) error {
		return publishcmd.One(t.Context(), s.publisher, strings.NewReader(text), s.Options, &s.out)
	}
	assert.ErrorContains(t, one("order.json"), "--file")
	assert.ErrorContains(t, one("{}\n{}\n"), "--lines")
	require.NoError(t, one("\uFEFF{}\r\n"))
	s.Event.ContentType = "text/csv"
	require.NoError(t, one("\uFEFFa;b\r\n"))
	assert.Equal(t, []string{"m  {}", "m  \uFEFFa;b\r\n"}, s.written())
}

func TestAnIDWithTwoPayloadsIsNamedBeforeItIsSent(t *testing.T) {
	const insert, other, update = `{"id": 7, "op": "insert"}`, `{"id": 8}`, `{"id": "7", "op": "update"}`
	const text, cause = insert + "\n\n" + other + "\n" + update + "\n{\"id\": 9}\n", `line 4 has the id "7", as line 1 does, but another payload`
	s := newShell(t)
	s.IDField = "id"
	assert.ErrorContains(t, s.file(text), "nothing was published: "+cause)
	assert.Empty(t, s.written())

	err := s.pipe(text)
	assert.ErrorContains(t, err, cause)
	assert.ErrorContains(t, err, "Every line up to 3 was acknowledged")
	s.FromLine = 4
	assert.ErrorContains(t, s.pipe(text), cause, "the lines that are passed over were sent before")
	assert.ErrorContains(t, s.file(text), cause)
	s.FromLine = 5
	require.NoError(t, s.file(text))
	assert.Equal(t, []string{"7  " + insert, "8  " + other, `9  {"id": 9}`}, s.written())
}

func TestAnExactRepeatIsSentAndCounted(t *testing.T) {
	for _, send := range []func(*shell, string) error{(*shell).file, (*shell).pipe} {
		s := newShell(t)
		s.IDField = "id"
		require.NoError(t, send(s, "{\"id\": 1}\n{\"id\": 2}\n{\"id\": 2} \r\n{\"id\": 1}\n"))
		assert.Len(t, s.written(), 4)
		assert.Contains(t, s.out.String(), "Exact repeats, which count as redeliveries and not as new messages: 2 (line 3 repeats line 2)\n")
	}
}
