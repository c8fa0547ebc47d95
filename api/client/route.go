package client

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// route is a path under /admin, with its query.
type route struct {
	segments []string
	query    url.Values
}

// at returns the route with these path segments, which may hold any text.
func at(segments ...string) route { return route{segments, url.Values{}} }

// across is a list that is limited to the integration, if one is named.
func across(integration, list string) route { return at(list).with("integration", integration) }

func atIntegration(integration string, segments ...string) route {
	return at(append([]string{"integrations", integration}, segments...)...)
}

func atMessage(integration, id string, segments ...string) route {
	return at(append([]string{"messages", id}, segments...)...).with("integration", integration)
}

func atJob(integration string, id int64, segments ...string) route {
	return atIntegration(integration, append([]string{"jobs", strconv.FormatInt(id, 10)}, segments...)...)
}

// with returns the route with a query parameter, or as it is for an empty value.
func (r route) with(name, value string) route {
	if value != "" {
		r.query = maps.Clone(r.query)
		r.query.Set(name, value)
	}
	return r
}

// filtered adds the members of a filter that are set, under the query tags that the server reads them by.
func filtered[Filter any](r route, filter Filter) route {
	for field, value := range reflect.ValueOf(filter).Fields() {
		if value.IsZero() {
			continue
		}
		text := fmt.Sprint(value)
		if moment, ok := reflect.TypeAssert[time.Time](value); ok {
			text = moment.Format(time.RFC3339Nano)
		}
		r = r.with(field.Tag.Get("query"), text)
	}
	return r
}

func (r route) String() string {
	path := "/admin"
	for _, segment := range r.segments {
		path += "/" + url.PathEscape(segment)
	}
	return strings.TrimSuffix(path+"?"+r.query.Encode(), "?")
}
