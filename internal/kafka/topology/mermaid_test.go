package topology

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/catalog"
)

func TestMermaidKeepsNamesAsText(t *testing.T) {
	c, err := catalog.Parse([]byte(`
types: {order.placed: event, 'x"] <b>#1;': command, www.é: event}
integrations:
  end: {produces: [order.placed, 'x"] <b>#1;']}
  _erp_: {consumes: [order.*, x*]}
`))
	require.NoError(t, err)
	assert.Equal(t, `flowchart LR
  i0["#95;erp#95;"]
  i1["end"]
  t0(["order.placed"])
  t1(["www#46;#233;"])
  t2{{"x#34;#93;#32;#60;b#62;#35;1#59;"}}
  i1 --> t0
  t0 --> i0
  i1 --> t2
  t2 ==> i0
`, Mermaid(c))
}
