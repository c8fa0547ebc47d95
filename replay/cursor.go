package replay

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/waybill-go/waybill/api"
)

const defaultLimit, maxLimit = 50, 1000

// openPage returns the page's limit, and its place in the list: the zero value
// for the first page.
func openPage[T any](page api.Page) (limit int, place T, err error) {
	if limit = cmp.Or(page.Limit, defaultLimit); limit < 1 || limit > maxLimit {
		return 0, place, refuse(CodeBadRequest, "limit must be from 1 to %d.", maxLimit)
	}
	if page.Cursor == "" {
		return limit, place, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(page.Cursor)
	if err != nil || strings.Contains(strings.ReplaceAll(string(data), `\\`, ""), `\u0000`) || json.Unmarshal(data, &place) != nil {
		return 0, place, refuse(CodeBadRequest, "cursor is not a nextCursor of this list.")
	}
	return limit, place, nil
}

func cursorOf[T any](place T) string {
	data, _ := json.Marshal(place) // a place is text, numbers and times
	return base64.RawURLEncoding.EncodeToString(data)
}

// cutPage takes a list that was read with one row to spare.
func cutPage[R, T any](rows []R, limit int, place func(R) T) (page []R, nextCursor string) {
	if len(rows) <= limit {
		return rows, ""
	}
	return rows[:limit], cursorOf(place(rows[limit-1]))
}
