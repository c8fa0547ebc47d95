package contract

import (
	"errors"
	"fmt"
	"strings"
)

// The limits of a message's tags.
const (
	MaxTags          = 16
	MaxTagNameBytes  = 64
	MaxTagValueBytes = 256
)

// Tag is a name and a value by which operators find a message, such as an order number.
type Tag struct{ Name, Value string }

// String returns the form that [ParseTag] reads.
func (t Tag) String() string { return t.Name + "=" + t.Value }

// NewTag drops the white space around both parts, and puts the name in lower case.
// Its error never quotes the value.
func NewTag(name, value string) (Tag, error) {
	if err := CheckTagName(name); err != nil {
		return Tag{}, err
	}
	t := Tag{strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)}
	switch {
	case t.Value == "":
		return Tag{}, fmt.Errorf("the tag %s has no value", t.Name)
	case StorableText(t.Value, MaxTagValueBytes) != t.Value:
		return Tag{}, fmt.Errorf("the value of the tag %s must be UTF-8 text of at most %d bytes, without NUL", t.Name, MaxTagValueBytes)
	case MaskText(t.Value) != t.Value:
		return Tag{}, fmt.Errorf("the value of the tag %s has a URL with credentials", t.Name)
	}
	return t, nil
}

// ParseTag reads NAME=VALUE.
func ParseTag(text string) (Tag, error) {
	name, value, found := strings.Cut(text, "=")
	if !found {
		return Tag{}, errors.New("a tag is written NAME=VALUE, such as order=4711")
	}
	return NewTag(name, value)
}

var errTagName = fmt.Errorf(`a tag's name must have 1 to %d ASCII letters, digits, "_", "-" or "."`, MaxTagNameBytes)

// CheckTagName returns why a name cannot be a tag's, or nil.
func CheckTagName(name string) error {
	name = strings.TrimSpace(name)
	if name == "" || len(name) > MaxTagNameBytes || strings.ContainsFunc(name, isOutsideTagName) {
		return errTagName
	}
	return nil
}

func isOutsideTagName(r rune) bool {
	allowed := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("_-.", r)
	return !allowed
}
