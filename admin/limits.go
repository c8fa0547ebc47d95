package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/waybill-go/waybill/admin/limit"
)

const (
	// maxPayloadBody is the limit of a body that can carry a payload. Any other has [limit.SmallBody].
	maxPayloadBody = 8 << 20
	// maxListEntries limits redoSteps and headers. Once decoded, a short entry takes many times its
	// size, so they are counted while they are read.
	maxListEntries = 1000
)

// limit has the operation's requests pass the server's gate. Call it after [server.guard],
// so that a caller without the right takes no room.
func (s *server) limit(op *huma.Operation) {
	maxBody := cmp.Or(op.MaxBodyBytes, limit.SmallBody)
	op.MaxBodyBytes = maxBody
	op.BodyReadTimeout = -1 // the gate has read the body, under its own deadline
	op.Middlewares = append(op.Middlewares, func(c huma.Context, next func(huma.Context)) {
		r, w := humachi.Unwrap(c)
		done, err := s.gate.Admit(w, r, maxBody)
		switch {
		case err == nil:
			defer done()
			next(c)
		case errors.Is(err, limit.ErrBusy):
			w.Header().Set("Retry-After", "1")
			(&problem{
				Code: "BUSY", status: http.StatusServiceUnavailable, Text: "Nothing was done: too many requests are under way. Try again.",
			}).write(w)
		case errors.Is(err, limit.ErrTooLarge):
			newProblem(http.StatusRequestEntityTooLarge, fmt.Sprintf("The body is over this route's limit of %d bytes.", maxBody)).write(w)
		case errors.Is(err, limit.ErrTimeout):
			newProblem(http.StatusRequestTimeout, "The body was not sent in time.").write(w)
		default:
			newProblem(http.StatusBadRequest, fmt.Sprintf("The body could not be read: %v.", err)).write(w)
		}
	})
}

// stepList also takes one string as a list of one, and a boolean as none (RSD-4).
type stepList []string

func (l *stepList) UnmarshalJSON(data []byte) error {
	errNotStrings := errors.New("redoSteps must be a list of strings")
	decoder := json.NewDecoder(bytes.NewReader(data))
	first, err := decoder.Token()
	switch first := first.(type) {
	case bool, nil:
		return err
	case string:
		*l = stepList{first}
		return nil
	}
	if first != json.Delim('[') {
		return errNotStrings
	}
	*l = stepList{}
	for decoder.More() {
		if len(*l) == maxListEntries {
			return fmt.Errorf("redoSteps has more than the limit of %d entries", maxListEntries)
		}
		token, _ := decoder.Token() // an error gives no string either
		step, isString := token.(string)
		if !isString {
			return errNotStrings
		}
		*l = append(*l, step)
	}
	return nil
}

// headerMap is the headers of a new message.
type headerMap map[string]string

func (h *headerMap) UnmarshalJSON(data []byte) error {
	errNotStrings := errors.New("headers must be an object whose values are strings")
	decoder := json.NewDecoder(bytes.NewReader(data))
	first, err := decoder.Token()
	if first == nil {
		return err
	}
	if first != json.Delim('{') {
		return errNotStrings
	}
	*h = headerMap{}
	for count := 0; decoder.More(); count++ {
		if count == maxListEntries {
			return fmt.Errorf("headers has more than the limit of %d entries", maxListEntries)
		}
		token, _ := decoder.Token() // the whole body has been checked to be JSON, so this is a name
		name, _ := token.(string)
		var value string
		if err := decoder.Decode(&value); err != nil {
			return errNotStrings
		}
		(*h)[name] = value
	}
	return nil
}
