package codec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// AnyKey stands in a path for a map's key, which is data.
const AnyKey = "*"

// fault is what is wrong with the value at a path.
type fault struct {
	path, cause string
}

func (f *fault) Error() string {
	if f.path == "" {
		return "it " + f.cause
	}
	return fmt.Sprintf("the field %.200q %s", strings.TrimPrefix(f.path, "."), f.cause)
}

// Faultf returns an error about a value. The cause is worded to follow the value's name: "is missing".
func Faultf(cause string, args ...any) error {
	return &fault{cause: fmt.Sprintf(cause, args...)}
}

// InField puts the name of a field in front of the path of an error from [Faultf]. Nil stays nil.
func InField(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return within("."+name, err)
}

// InItem is [InField] for an item of a list.
func InItem(index int, err error) error {
	if err == nil {
		return nil
	}
	return within("["+strconv.Itoa(index)+"]", err)
}

func within(step string, err error) error {
	if inner, ok := errors.AsType[*fault](err); ok {
		return &fault{step + inner.path, inner.cause}
	}
	return err
}
