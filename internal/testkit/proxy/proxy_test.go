package proxy_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/waybill-go/waybill/internal/testkit/proxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echoProxy starts a proxy in front of a server that repeats what it is sent.
func echoProxy(t testing.TB, delay time.Duration) *proxy.Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func(conn net.Conn) { _, _ = io.Copy(conn, conn); _ = conn.Close() }(conn)
		}
	}()
	p, err := proxy.Start(proxy.Config{Target: listener.Addr().String(), Delay: delay})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p
}

func dial(t testing.TB, p *proxy.Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", p.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func ping(conn net.Conn) error {
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

func TestForwardsCutsAndRefuses(t *testing.T) {
	for _, delay := range []time.Duration{0, 5 * time.Millisecond} {
		t.Run(delay.String(), func(t *testing.T) {
			p := echoProxy(t, delay)
			sent := make([]byte, 12<<20)
			_, _ = rand.Read(sent)
			bulk := dial(t, p)
			go func() { _, _ = bulk.Write(sent); _ = bulk.(*net.TCPConn).CloseWrite() }()
			got, err := io.ReadAll(bulk)
			require.NoError(t, err)
			require.True(t, bytes.Equal(sent, got))

			conn, began := dial(t, p), time.Now()
			require.NoError(t, ping(conn))
			require.GreaterOrEqual(t, time.Since(began), 2*delay)
			p.Cut()
			require.Error(t, ping(conn))
			require.NoError(t, ping(dial(t, p)))

			conn = dial(t, p)
			require.NoError(t, ping(conn))
			p.Silence()
			require.NoError(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
			require.ErrorIs(t, ping(conn), os.ErrDeadlineExceeded)
			require.NoError(t, conn.(*net.TCPConn).CloseWrite())
			require.NoError(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
			_, err = conn.Read(make([]byte, 1))
			require.ErrorIs(t, err, os.ErrDeadlineExceeded, "the server would close in turn")
			require.NoError(t, ping(dial(t, p)))

			p.Refuse()
			if conn, err := net.Dial("tcp", p.Addr()); err == nil { // the reset may beat the dial
				require.Error(t, ping(conn))
				_ = conn.Close()
			}
			p.Resume()
			require.NoError(t, ping(dial(t, p)))
		})
	}
}

// BenchmarkRoundTrip shows how close half a millisecond each way comes to 1 ms.
func BenchmarkRoundTrip(b *testing.B) {
	conn := dial(b, echoProxy(b, 500*time.Microsecond))
	for b.Loop() {
		require.NoError(b, ping(conn))
	}
}
