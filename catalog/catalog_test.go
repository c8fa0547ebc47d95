package catalog_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/catalog"
)

const clean = `defaults:
  partitions: 6
  replicationFactor: 3
  config: {retention.ms: 1000, cleanup.policy: [compact, delete]}
types:
  order.placed: event
  order.shipped: {description: Left the store}
  pay: command
  unheard: event
integrations:
  shop:
    produces: [order.placed, pay]
  notify:
    consumes: [order.*, order.placed]
  erp:
    consumes: [order.placed, pay]
    topic: {name: erp-in, partitions: 12, config: {retention.ms: 5}}
`

func parse(t *testing.T, text string) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Parse([]byte(text))
	require.NoError(t, err)
	return c
}

func ExampleCatalog_Consumers() {
	c, err := catalog.Load("../examples/catalog.yaml")
	if err != nil {
		panic(err)
	}
	fmt.Println(c.Consumers("order.placed"))
	// Output: [{notify bip.notify.in} {ordersync bip.ordersync.in}] <nil>
}

func TestConsumers(t *testing.T) {
	c := parse(t, clean)
	erp, notify := catalog.Consumer{Integration: "erp", Topic: "erp-in"}, catalog.Consumer{Integration: "notify", Topic: "bip.notify.in"}
	for eventType, want := range map[string][]catalog.Consumer{"order.placed": {erp, notify}, "order.shipped": {notify}, " pay ": {erp}} {
		got, err := c.Consumers(eventType)
		require.NoError(t, err)
		assert.Equal(t, want, got, eventType)
	}
	_, err := c.Consumers("unheard")
	assert.ErrorIs(t, err, catalog.ErrNoConsumer)
	_, err = c.Consumers("order.lost")
	assert.ErrorIs(t, err, catalog.ErrUnknownType, "a pattern does not declare a type")
	_, err = c.Consumers("OrderPlaced")
	assert.ErrorContains(t, err, `did you mean "order.placed"?`)
}

func TestTopicsTakeTheDefaults(t *testing.T) {
	assert.Equal(t, []catalog.Topic{
		{Name: "erp-in", Partitions: 12, ReplicationFactor: 3, Config: map[string]string{"retention.ms": "5", "cleanup.policy": "compact,delete"}},
		{Name: "bip.notify.in", Partitions: 6, ReplicationFactor: 3, Config: map[string]string{"retention.ms": "1000", "cleanup.policy": "compact,delete"}},
		{Name: "bip.message.dlq", ReplicationFactor: 3},
	}, parse(t, clean).Topics())
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"BOM and CRLF":   "\ufeff" + replace("\n", "\r\n"),
		"UTF-16":         string(wide),
		"letter case":    replace("types", "Types", "command", "COMMAND", "consumes", "Consumes", "replicationFactor", "replication_factor", "retention.ms", "Retention.MS"),
		"spaces":         replace("\n", "  \n\n", "pay:", `" pay " :`, "12", `" 12 "`),
		"markers":        "---\n" + clean + "---\n# end\n",
		"commas":         replace("[order.*, order.placed]", "order.* , order.placed,", "[compact, delete]", `"compact, delete"`),
		"an empty entry": replace("[order.*, order.placed]", "\n    - order.*\n    -"),
		"no kind":        replace(": event", ":"),
		"an alias":       replace("produces: [", "produces: &both [", "consumes: [order.placed, pay]", "consumes: *both"),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, parse(t, clean), parse(t, text)) })
	}
}

func TestAllProblemsComeAtOnce(t *testing.T) {
	_, err := catalog.Parse([]byte(`types:
  pay: command
  refund: command
  pay: event
  note: query
integrations:
  a:
    consumes: [pay, Note, x.*]
    Consumes: [refund]
  b:
    consumes: ["p*"]
    produces: [n*]
    topic: {name: bip.a.in, partitions: 0}
    owner: me
`))
	assert.EqualError(t, err, `invalid catalog:
  line 2: the command "pay" must have exactly one consumer, and has 2: a, b
  line 3: the command "refund" must have exactly one consumer, and has none
  line 4: "pay" is repeated in types; it is first on line 2
  line 5: the kind of type "note" must be one of event, command, not "query"
  line 8: "Note" is not under types; did you mean "note"?
  line 8: the pattern "x.*" matches nothing under types
  line 9: "Consumes" is repeated in integration "a"; it is first on line 8
  line 10: "b" and "a" both have the topic "bip.a.in", and each needs its own
  line 12: "b" produces the pattern "n*", and only a consumer may use *
  line 13: partitions must be a whole number from 1 to 100000, not "0"
  line 14: unknown key "owner" in integration "b": it must be one of produces, consumes, topic, description`)
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestRefusals(t *testing.T) {
	const a = "types: {t: }\nintegrations:\n  a:\n"
	for want, text := range map[string]string{
		"the file is empty":                     "# nothing\n",
		"has no integrations":                   "types: {t: }",
		"a second YAML document":                a + "---\n" + a,
		"needs quotes":                          a + "    consumes: [*.created]",
		"not tabs":                              "types:\n\tt: event",
		"save the file as UTF-8":                "types: {caf\xe9s: event}",
		"line 1: integrations must be lines":    "integrations: [a, b]",
		"line 4: each entry of consumes":        a + "    consumes: [[t]]",
		"line 4: << is not supported":           a + "    <<: {consumes: t}",
		`"a" and the DLQ both`:                  a + "    topic: bip.message.dlq",
		"takes . and _ as the same":             a + "    topic: x.y\n  b: {topic: x_y}",
		`is "..", and a topic has`:              a + "    topic: ..",
		`would have the topic "bip.b c.in"`:     a + "  b c: {consumes: t}",
		`"retention.ms" has no value`:           a + "    topic: {config: {retention.ms: }}",
		"from 1 to 32767":                       a + "    topic: {replicationFactor: 65537}",
		`the name "b\x1b" must have`:            a + `  "b\e": {}`,
		"line 4: each entry of produces":        a + "    produces: &self [*self]",
		"larger than 1 MiB":                     a + strings.Repeat("#\n", 1<<19),
		"line 1: nested more than 12 deep":      strings.Repeat("[", 50) + strings.Repeat("]", 50),
		"exceeded max depth":                    strings.Repeat("[", 1<<19),
		"more than 10000 types":                 "types:\n" + numbered("  t%d:\n", 10001),
		"more than 5000 integrations":           a + numbered("  i%d:\n", 5000),
		"more than 5000 patterns":               a + "    consumes: " + strings.Repeat("t*,", 5001),
		"more than 2000000 matches":             "types:\n" + numbered("  t%d:\n", 2000) + "integrations:\n" + numbered("  i%d: {consumes: t*}\n", 1100),
		"more than 100 settings":                "defaults:\n config:\n" + numbered("  c%d: 1\n", 101),
		"aliases written out, the file is larg": a + "    description: &d " + strings.Repeat("x", 1<<16) + "\n" + numbered("  i%d: {description: *d}\n", 100),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := catalog.Parse([]byte(text))
			var problems catalog.Problems
			require.ErrorAs(t, err, &problems)
			assert.ErrorContains(t, err, want)
			assert.Len(t, problems, 1)
		})
	}
}

func FuzzParse(f *testing.F) {
	example, err := os.ReadFile("../examples/catalog.yaml")
	require.NoError(f, err)
	for _, seed := range []string{clean, string(example), "a: &a [*a]", "? [a]\n: b\n---\n", "types: {\"\\e\": command}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := catalog.Parse(data)
		if err != nil {
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		for _, eventType := range c.Types {
			consumers, err := c.Consumers(eventType.Name)
			require.Equal(t, len(eventType.Consumers) == 0, err != nil)
			require.True(t, eventType.Kind == catalog.Event || len(consumers) == 1)
			topics := map[string]bool{"": true, c.DLQ.Name: true}
			for _, consumer := range consumers {
				require.False(t, topics[consumer.Topic], "each copy needs a topic of its own")
				topics[consumer.Topic] = true
			}
		}
	})
}
