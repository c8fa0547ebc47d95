package kafkaconn

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// silenceWatch closes the connections to a broker once one of them has gone silent.
//
// A client has one for each kind of request, and a firewall forgets them together. Each
// would be found out only by a timeout of its own, and that of a request to join a group
// is longer than a whole rebalance may take. The client repeats what a close breaks off.
type silenceWatch struct {
	mu   sync.Mutex
	open map[net.Conn]opened
}

type opened struct {
	host string
	port int32
	at   time.Time
}

var (
	_ kgo.HookBrokerConnect    = (*silenceWatch)(nil)
	_ kgo.HookBrokerDisconnect = (*silenceWatch)(nil)
	_ kgo.HookBrokerRead       = (*silenceWatch)(nil)
)

func newSilenceWatch() *silenceWatch { return &silenceWatch{open: map[net.Conn]opened{}} }

func (w *silenceWatch) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, conn net.Conn, err error) {
	if err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[conn] = opened{broker.Host, broker.Port, time.Now()}
}

func (w *silenceWatch) OnBrokerDisconnect(_ kgo.BrokerMetadata, conn net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.open, conn)
}

func (w *silenceWatch) OnBrokerRead(broker kgo.BrokerMetadata, _ int16, bytesRead int, _, waited time.Duration, err error) {
	if bytesRead > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	asked := time.Now().Add(-waited)
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn, c := range w.open {
		if c.host == broker.Host && c.port == broker.Port && c.at.Before(asked) {
			delete(w.open, conn)
			go conn.Close() // with TLS it writes, which can block
		}
	}
}
