package debezium

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/waybill-go/waybill/format"
)

// routedTableColumn is what Debezium's topic routing adds to a key. It is no column of the table.
const routedTableColumn = "__dbz__physicalTableIdentifier"

// decodeKey returns nil for a key that Row cannot hold whole, since a part of a key would match other rows.
func decodeKey[Row any](ctx context.Context, record format.Record) (*Row, error) {
	data := record.Key
	isObject := bytes.HasPrefix(bytes.TrimSpace(data.Bytes), []byte("{"))
	if record.KeyFormat == format.JSON && !isObject && !format.IsFramed(data) {
		return nil, nil
	}
	key, err := readDocument(ctx, record.KeyFormat, data)
	if err != nil {
		return nil, fmt.Errorf("in the key, %w", err)
	}
	key.name = "key"
	delete(key.members, routedTableColumn)
	row := new(Row)
	filled, err := key.fill(reflect.ValueOf(row).Elem(), true)
	if err != nil || filled == 0 || filled < len(key.members) {
		return nil, err
	}
	return row, nil
}

func decodeRow[Row any](o object) (*Row, error) {
	row := new(Row)
	_, err := o.fill(reflect.ValueOf(row).Elem(), false)
	return row, err
}

// fill sets a row from the object's columns, and returns how many it used.
func (o object) fill(row reflect.Value, partial bool) (int, error) {
	if row.Kind() == reflect.Map && row.Type().Key() == reflect.TypeFor[string]() {
		return len(o.members), o.fillMap(row)
	}
	fields, err := fieldsOf(row.Type())
	if err != nil {
		return 0, err
	}
	byFolded := make(map[string][]string, len(o.members))
	for name := range o.members {
		folded := fold(name)
		byFolded[folded] = append(byFolded[folded], name)
	}
	filled := 0
	for _, f := range fields {
		names := byFolded[f.folded]
		if o.has(f.column) {
			names = []string{f.column}
		}
		switch {
		case len(names) == 1:
			err = o.fillField(row.FieldByIndex(f.index), names[0], f.tagged)
			filled++
		case len(names) > 1:
			err = fmt.Errorf("several columns of %q match %q: name one in a json tag", o.name, f.column)
		case !partial && !f.optional:
			err = fmt.Errorf(`%q has no column %q: if some records lack it, tag the field debezium:"optional"`, o.name, f.column)
		}
		if err != nil {
			return 0, err
		}
	}
	return filled, nil
}

func (o object) fillMap(row reflect.Value) error {
	row.Set(reflect.MakeMapWithSize(row.Type(), len(o.members)))
	for _, name := range slices.Sorted(maps.Keys(o.members)) {
		value := reflect.New(row.Type().Elem()).Elem()
		if err := o.fillField(value, name, nil); err != nil {
			return err
		}
		row.SetMapIndex(reflect.ValueOf(name), value)
	}
	return nil
}

// fillField goes by the record's schema, and by the tag only where there is none.
func (o object) fillField(target reflect.Value, column string, tagged *schema) error {
	if err := assign(target, o.members[column], cmp.Or(o.schema.field(column), tagged)); err != nil {
		return fmt.Errorf("the column %.200q: %w", o.name+"."+column, err)
	}
	return nil
}
