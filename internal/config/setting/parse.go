// Package setting reads settings from environment variables into structs tagged for caarlos0/env,
// and reports every bad one in a single error that quotes no secret.
//
// Values are trimmed, a blank value counts as unset, and one in quotes is refused. A `setting` tag
// changes that:
//
//	setting:"verbatim"  the value keeps its spaces and quotes, as befits a password
//	setting:"notblank"  set but blank is an error
//	setting:"blank=X"   set but blank means X
//
// The tag `min:"N"` on an integer, or `min:"1ms"` on a duration, refuses a smaller value in the
// environment. That tells an explicit 0 from the zero value that stands for the default.
//
// Nest structs by value, and give each variable its whole name: envPrefix is not supported.
package setting

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
)

// validator is a settings struct that checks its values. Validate must also accept a struct that
// Go code filled in, and returns [Problems.Err].
type validator interface{ Validate() error }

// Environment holds variables by name.
type Environment map[string]string

// Value returns a variable's value without the spaces and quotes around it.
func (e Environment) Value(name string) string {
	value, _ := Unquote(e[name])
	return strings.TrimSpace(value)
}

// environmentChecker is a settings struct, at any depth, that wants to see the whole environment, for
// example to catch a setting given under the wrong name.
type environmentChecker interface{ CheckEnvironment(Environment) error }

// Parse fills the struct that target points to from environ, which has the form of os.Environ.
// If target has a Validate method, that is called next; it must validate any nested structs itself.
// The error is a [Problems] with every bad setting.
func Parse[T any](target *T, environ []string) error {
	var problems Problems
	given := env.ToMap(environ)
	values := map[string]string{}
	for _, field := range variables(reflect.TypeFor[T]()) {
		name := nameOf(field)
		raw, isSet := given[name]
		if !isSet {
			continue
		}
		// Report the quotes, but continue with the value inside them, so that they cause no further
		// errors.
		if within, quoted := Unquote(raw); quoted && field.Tag.Get("setting") != "verbatim" {
			problems.Add(name, errQuoted.Error())
			raw = within
		}
		value, err := clean(field, raw)
		if err != nil {
			problems.Add(name, err.Error())
		} else if value != "" {
			values[name] = value
		}
	}
	if err := env.ParseWithOptions(target, env.Options{Environment: values}); err != nil {
		problems.Merge(err)
	}
	checkEnvironment(&problems, reflect.ValueOf(target).Elem(), given)
	if v, ok := any(target).(validator); ok {
		problems.Merge(v.Validate())
	}
	return problems.Err()
}

func checkEnvironment(problems *Problems, settings reflect.Value, given Environment) {
	if checker, ok := reflect.TypeAssert[environmentChecker](settings); ok {
		problems.Merge(checker.CheckEnvironment(given))
	}
	for field, value := range settings.Fields() {
		if field.IsExported() && field.Tag.Get("env") == "" && value.Kind() == reflect.Struct {
			checkEnvironment(problems, value, given)
		}
	}
}

// Names lists the variables that [Parse] reads into a T.
func Names[T any]() (names []string) {
	for _, field := range variables(reflect.TypeFor[T]()) {
		names = append(names, nameOf(field))
	}
	return names
}

func nameOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("env"), ",")
	return name
}

// variables lists the fields that have an env tag, those of nested structs included.
func variables(t reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for field := range t.Fields() {
		switch {
		case !field.IsExported() || field.Tag.Get("env") == "-":
		case field.Tag.Get("env") != "":
			fields = append(fields, field)
		case field.Type.Kind() == reflect.Struct:
			fields = append(fields, variables(field.Type)...)
		}
	}
	return fields
}

// clean returns the text to parse into field, or "" if the default applies.
func clean(field reflect.StructField, raw string) (string, error) {
	rule := field.Tag.Get("setting")
	value := strings.TrimSpace(raw)
	switch meaning, hasMeaning := strings.CutPrefix(rule, "blank="); {
	case value == "" && rule == "notblank":
		return "", errors.New("is set but blank: give it a value or unset it")
	case value == "" && hasMeaning:
		return meaning, nil
	case value == "":
		return "", nil
	case rule == "verbatim":
		value = raw
	}
	return value, checkValue(field, value)
}

// checkValue parses value into a struct of that one field. The library's errors name a Go field, which
// nested structs may share, so this is what ties a failure to its variable.
func checkValue(field reflect.StructField, value string) error {
	name := nameOf(field)
	probe := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Value", Type: field.Type, Tag: field.Tag}}))
	err := env.ParseWithOptions(probe.Interface(), env.Options{Environment: map[string]string{name: value}})
	if failure, ok := errors.AsType[env.ParseError](err); ok {
		return explain(failure)
	}
	if err != nil {
		return err
	}
	return checkMin(reflect.Indirect(probe.Elem().Field(0)), field.Tag.Get("min"))
}

// explain words a failure without the value, which may be a secret set in the wrong place.
func explain(failure env.ParseError) error {
	t := failure.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return errors.New("must be a duration with a unit, such as 500ms, 10s or 5m")
	case errors.Is(failure.Err, strconv.ErrRange):
		return errors.New("is out of range")
	case !errors.Is(failure.Err, strconv.ErrSyntax):
		return failure.Err
	case t.Kind() == reflect.Bool:
		return errors.New("must be true or false")
	case t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64:
		return errors.New("must be a number")
	default:
		return errors.New("must be a whole number in plain digits")
	}
}

func checkMin(value reflect.Value, limit string) error {
	if limit == "" {
		return nil
	}
	least, err := strconv.ParseInt(limit, 10, 64)
	if err != nil {
		var duration time.Duration
		duration, err = time.ParseDuration(limit)
		if err != nil {
			return err
		}
		least = int64(duration)
	}
	if value.Int() < least {
		return errors.New("must be at least " + limit)
	}
	return nil
}
