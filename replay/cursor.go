package replay

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/waybill-go/waybill/api"
)

const defaultLimit, maxLimit = 50, 1000

// parsePage returns the page's limit, and its decoded cursor: the zero value
// for the first page.
func parsePage[T any](page api.Page) (limit int, position T, err error) {
	limit = cmp.Or(page.Limit, defaultLimit)
	if limit < 1 || limit > maxLimit {
		return 0, position, refuse(CodeBadRequest, "limit must be from 1 to %d.", maxLimit)
	}
	if page.Cursor == "" {
		return limit, position, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(page.Cursor)
	if err == nil {
		err = json.Unmarshal(data, &position)
	}
	hasNUL := strings.Contains(strings.ReplaceAll(string(data), `\\`, ""), `\u0000`) // which Postgres refuses
	if err != nil || hasNUL {
		return 0, position, refuse(CodeBadRequest, "cursor is not a nextCursor of this list.")
	}
	return limit, position, nil
}

func cursorOf[T any](position T) string {
	data, _ := json.Marshal(position) // a position is text, numbers and times
	return base64.RawURLEncoding.EncodeToString(data)
}

// cutPage takes rows that were read with a limit one higher than the page's. The extra row shows that there is a next page.
func cutPage[R, T any](rows []R, limit int, position func(R) T) (page []R, nextCursor string) {
	if len(rows) <= limit {
		return rows, ""
	}
	return rows[:limit], cursorOf(position(rows[limit-1]))
}
