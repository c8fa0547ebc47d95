package certify

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-go/waybill/schemas"
)

// validators holds the compiled schemas by file name.
type validators map[string]*jsonschema.Schema

func compileSchemas() (validators, error) {
	names, err := fs.Glob(schemas.FS, "*.schema.json")
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.AssertContent()
	compiled := validators{}
	for _, name := range names {
		text, err := schemas.FS.ReadFile(name)
		if err != nil {
			return nil, err
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		if err := compiler.AddResource("schemas:"+name, document); err != nil {
			return nil, err
		}
		compiled[name], err = compiler.Compile("schemas:" + name)
		if err != nil {
			return nil, err
		}
	}
	return compiled, nil
}

func (v validators) validate(name string, text []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	return v[name].Validate(document)
}

func (t *trial) conforms(what, schema string, text []byte) {
	actual := "valid"
	err := t.testbed.validators.validate(schema, text)
	if err != nil {
		actual = strings.Join(strings.Fields(err.Error()), " ") + " in " + string(text)
	}
	t.check(err == nil, what, "valid by "+schema, actual)
}

func (t *trial) headersConform(what, schema string, h headers) {
	text, err := json.Marshal(h)
	t.must(err, "encode headers")
	t.conforms(what, schema, text)
}
