package inputs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
)

func parse(list, pattern string) (inputs.Set, error) {
	var problems setting.Problems
	set := inputs.Parse(&problems, "app", list, pattern, "app.dlq")
	return set, problems.Err()
}

func TestAListAsPeopleTypeIt(t *testing.T) {
	for _, list := range []string{"a,b", " a , b ", "a,b,", "a,,b,a", "a\r\nb\r\n", "a,\n  b"} {
		set, err := parse(list, " ")
		assert.NoError(t, err, list)
		assert.Equal(t, []string{"a", "b"}, set.Names(), list)
		assert.Empty(t, set.Only())
	}
	set, err := parse("", "")
	assert.NoError(t, err)
	assert.Equal(t, "bip.app.in", set.Only())
}

func TestAPatternMatchesWholeNamesAndNoDLQ(t *testing.T) {
	set, err := parse("", `orders|pay\..*`)
	assert.NoError(t, err)
	for topic, want := range map[string]bool{"orders": true, "pay.eu": true, "orders2": false, "repay.eu": false} {
		assert.Equal(t, want, set.Has(topic), topic)
	}
	all, _ := parse("", ".*")
	for topic, want := range map[string]bool{"x": true, "app.dlq": false, "bip.message.dlq": false, "__consumer_offsets": false} {
		assert.Equal(t, want, all.Has(topic), topic)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ list, pattern, want string }{
		{"a", "b", "keep one of them"},
		{"orders.*", "", "put a pattern in WAYBILL_INPUT_PATTERN"},
		{"a b", "", `"a b"`},
		{"a,app.dlq", "", "every dead letter would be handled again"},
		{"", "*.orders", "must be a regular expression"},
		{"", "/orders/", "has a slash"},
	} {
		_, err := parse(c.list, c.pattern)
		assert.ErrorContains(t, err, c.want)
	}
}
