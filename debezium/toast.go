package debezium

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// placeholder is the default of Debezium's unavailable.value.placeholder.
const placeholder = "__debezium_unavailable_value"

var errUnavailable = errors.New("it is large and unchanged, so Postgres has left it out: " +
	"make the field a debezium.Toasted, or give the table REPLICA IDENTITY FULL")

// placeholders are the forms that it takes in columns of each type, as compact JSON.
var placeholders = func() map[string]bool {
	hstore := fmt.Sprintf("{%q:%[1]q}", placeholder)
	integers := strings.ReplaceAll(fmt.Sprintf("%d", []byte(placeholder)), " ", ",")
	forms := map[string]bool{hstore: true, strconv.Quote(hstore): true, integers: true}
	for _, text := range []string{
		placeholder,
		base64.StdEncoding.EncodeToString([]byte(placeholder)),
		hex.EncodeToString([]byte(placeholder)),
		"b68a35a7-17ad-35b3-af2a-ae46edb4545a", // its name-based UUID
	} {
		forms[strconv.Quote(text)] = true
		forms["["+strconv.Quote(text)+"]"] = true
	}
	return forms
}()

// maxPlaceholderBytes allows for the longest form with an operator's indentation.
const maxPlaceholderBytes = 1024

func isPlaceholder(raw json.RawMessage) bool {
	if raw[0] != '[' && raw[0] != '{' {
		return placeholders[string(raw)]
	}
	var compact bytes.Buffer
	return len(raw) <= maxPlaceholderBytes && json.Compact(&compact, raw) == nil && placeholders[compact.String()]
}
