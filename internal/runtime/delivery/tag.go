package delivery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/model"
)

// AddTag adds a tag to the message's outcomes from now on. One that cannot be kept is
// dropped with a warning, since it must not fail the message. It is safe for concurrent use.
func (d *Delivery) AddTag(name, value string) {
	if strings.TrimSpace(value) == "" {
		return
	}
	if err := d.addTag(name, value); err != nil {
		d.warn(&d.plan.tagWarnings, "a tag was dropped", err)
	}
}

func (d *Delivery) addTag(name, value string) error {
	tag, err := contract.NewTag(name, value)
	if err != nil {
		return err
	}
	if !d.Store.Features().Operations {
		return model.ErrNeedsOwnTables
	}
	tag.Value = strings.Clone(tag.Value) // it may be a part of a large payload
	for {
		var tags []contract.Tag
		before := d.tags.Load()
		if before != nil {
			tags = *before
		}
		if slices.Contains(tags, tag) {
			return nil
		}
		if len(tags) == contract.MaxTags {
			return fmt.Errorf("the tag %s is over the limit of %d for a message", tag.Name, contract.MaxTags)
		}
		swapped := d.tags.CompareAndSwap(before, new(append(slices.Clip(tags), tag)))
		if swapped {
			return nil
		}
	}
}

// Tags returns the tags of all tries so far. The caller must not change them.
func (d *Delivery) Tags() []contract.Tag {
	if tags := d.tags.Load(); tags != nil {
		return *tags
	}
	return nil
}
