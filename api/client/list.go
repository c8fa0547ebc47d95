package client

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/waybill-go/waybill/api"
)

// All is the Limit of an [api.Page] that asks for the whole list.
//
// A method that takes a Page makes as many calls as it needs to fill the Limit,
// which defaults to 50. The NextCursor of its answer continues the list.
const All = math.MaxInt

// maxPage is the most that the API gives at once.
const defaultLimit, maxPage = 50, 1000

// list returns the last page that it read, with the items of all. parts points
// out a page's items, and returns its next cursor.
func list[Page, Item any](ctx context.Context, c *Client, to route, from api.Page, parts func(*Page) (*[]Item, string)) (Page, error) {
	limit := cmp.Or(from.Limit, defaultLimit)
	all := []Item{}
	for cursor := from.Cursor; ; {
		size := min(maxPage, limit-len(all))
		page, err := get[Page](ctx, c, to.with("limit", strconv.Itoa(size)).with("cursor", cursor))
		if err != nil {
			return page, err
		}
		items, next := parts(&page)
		all, cursor = append(all, *items...), next
		if cursor == "" || len(all) >= limit {
			*items = all
			return page, nil
		}
	}
}
