package alert

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	postTimeout   = 10 * time.Second
	retryPause    = 30 * time.Second
	maxRetryAfter = time.Hour
)

// slackMessage has formatting and link previews turned off.
type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// client follows no redirect, which would turn the POST into a GET that succeeds without delivering
// the alert.
var client = &http.Client{
	Timeout:       postTimeout,
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post sends one alert. On failure it also returns how long to wait before the next try.
func (n *Notifier) post(ctx context.Context, text string) (time.Duration, error) {
	wait := min(n.settings.Interval, retryPause)
	body, _ := json.Marshal(slackMessage{Text: text}) // strings always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.url.Current().Reveal(), bytes.NewReader(body))
	if err != nil {
		return wait, withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return wait, withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return 0, nil
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		wait = max(wait, time.Duration(min(seconds, int(maxRetryAfter.Seconds())))*time.Second)
	}
	return wait, fmt.Errorf("the webhook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

// withoutAddress words a failure anew, since net/http's errors quote the URL or its host.
func withoutAddress(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the webhook's host name was not resolved")
	}
	return fmt.Errorf("the webhook was not reached: %s", cmp.Or(symptom.FindString(err.Error()), "the connection failed"))
}
