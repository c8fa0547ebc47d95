package alert

import (
	"slices"

	"github.com/waybill-go/waybill/api"
)

// maxSubjects bounds what a condition remembers of its alerts.
const maxSubjects = 1000

// condition is what the reasons of one kind have done since the last alert about them.
type condition struct {
	throttle
	holds bool
	// latest are the reasons as they were last seen.
	latest []api.Reason
	// beginnings counts how often it has begun since that alert.
	beginnings int
	// subjects are those that alerts have named since it began. It is empty once an alert has
	// said that it is over.
	subjects []string
}

func (c *condition) observe(reasons []api.Reason) {
	held := c.holds
	c.holds = len(reasons) > 0
	if c.holds {
		c.latest = reasons
	}
	if c.holds && !held {
		c.beginnings++
	}
}

// hasNews reports whether it has begun, has ended, or has a subject that no alert has named.
func (c *condition) hasNews() bool {
	if c.holds {
		return c.beginnings > 0 || slices.ContainsFunc(c.latest, c.isNew)
	}
	return c.beginnings > 0 || len(c.subjects) > 0
}

func (c *condition) isNew(r api.Reason) bool { return !slices.Contains(c.subjects, r.Subject) }

func (c *condition) reported() {
	if c.beginnings > 0 || !c.holds {
		c.subjects = nil
	}
	c.beginnings = 0
	for _, r := range c.latest {
		if c.holds && c.isNew(r) {
			c.subjects = append(c.subjects, r.Subject)
		}
	}
	c.subjects = c.subjects[max(0, len(c.subjects)-maxSubjects):]
}
