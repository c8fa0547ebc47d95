package limit_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/admin/limit"
)

const large = 1 << 20

func admit(g *limit.Gate, method string, body io.Reader) (done func(), err error) {
	return g.Admit(httptest.NewRecorder(), httptest.NewRequest(method, "/", body), large)
}

func sized(size int) io.Reader { return strings.NewReader(strings.Repeat("x", size)) }

// chunked does not say how long it is.
func chunked(size int) io.Reader { return io.MultiReader(sized(size)) }

func TestABodyArrivesWholeOrIsRefused(t *testing.T) {
	g := limit.NewGate(large) // so anything that stays reserved keeps the next one out
	for _, body := range []func(int) io.Reader{sized, chunked} {
		_, err := admit(g, http.MethodPost, body(large+1))
		require.ErrorIs(t, err, limit.ErrTooLarge)
		for _, size := range []int{0, 1, limit.SmallBody, limit.SmallBody + 1, large} {
			_, err = admit(g, http.MethodPost, io.MultiReader(sized(size), iotest.ErrReader(io.ErrUnexpectedEOF)))
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, "a body that breaks off")

			r := httptest.NewRequest(http.MethodPost, "/", body(size))
			done, err := g.Admit(httptest.NewRecorder(), r, large)
			require.NoError(t, err)
			got, _ := io.ReadAll(r.Body)
			assert.Len(t, got, size)
			done()
		}
	}
}

func TestALargeBodyWaitsForRoomAndASmallOneDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := limit.NewGate(large)
		first, err := admit(g, http.MethodPost, sized(large/2+1))
		require.NoError(t, err)
		_, err = admit(g, http.MethodPost, sized(large/2))
		require.ErrorIs(t, err, limit.ErrBusy)
		_, err = admit(g, http.MethodPost, chunked(limit.SmallBody))
		require.NoError(t, err)

		time.AfterFunc(5*time.Second, first)
		_, err = admit(g, http.MethodPost, chunked(large))
		require.NoError(t, err)
	})
}

func TestChangesAndReadsHaveTheirOwnTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := limit.NewGate(large)
		fill := func(method string, turns int) (last func()) {
			for range turns {
				var err error
				last, err = admit(g, method, nil)
				require.NoError(t, err)
			}
			_, err := admit(g, method, nil)
			require.ErrorIs(t, err, limit.ErrBusy)
			return last
		}
		change := fill(http.MethodPost, limit.Changes)
		fill(http.MethodGet, limit.Reads)
		change()
		fill(http.MethodPost, 1)
	})
}
