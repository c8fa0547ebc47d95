package topology

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/waybill-go/waybill/catalog"
)

// Mermaid returns a flowchart from producers through types to consumers. An
// event is rounded; a command is a hexagon, with a thick arrow to its consumer.
// Nodes have numbers for ids, so a name appears only as a label.
func Mermaid(c *catalog.Catalog) string {
	var nodes, edges strings.Builder
	ids := map[string]int{}
	for i, integration := range c.Integrations {
		ids[integration.Name] = i
		fmt.Fprintf(&nodes, "  i%d[%s]\n", i, label(integration.Name))
	}
	for i, t := range c.Types {
		shape, arrow := "(["+label(t.Name)+"])", "-->"
		if t.Kind == catalog.Command {
			shape, arrow = "{{"+label(t.Name)+"}}", "==>"
		}
		fmt.Fprintf(&nodes, "  t%d%s\n", i, shape)
		for _, producer := range t.Producers {
			fmt.Fprintf(&edges, "  i%d --> t%d\n", ids[producer], i)
		}
		for _, consumer := range t.Consumers {
			fmt.Fprintf(&edges, "  t%d %s i%d\n", i, arrow, ids[consumer])
		}
	}
	return "flowchart LR\n" + nodes.String() + edges.String()
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9]+([.-][A-Za-z0-9]+)*$`)
	special   = regexp.MustCompile(`[^A-Za-z0-9]`)
)

// label quotes a name. Mermaid reads a label as Markdown and HTML, so all but
// the plainest names are written with character codes. Markdown makes a link of www.
func label(name string) string {
	if !plainName.MatchString(name) || strings.Contains(strings.ToLower(name), "www.") {
		name = special.ReplaceAllStringFunc(name, func(char string) string { return fmt.Sprintf("#%d;", []rune(char)[0]) })
	}
	return `"` + name + `"`
}
