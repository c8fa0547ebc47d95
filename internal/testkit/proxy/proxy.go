// Package proxy is a loopback TCP proxy that imitates a network: it adds delay,
// cuts or silences connections, and refuses new ones.
package proxy

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-go/waybill/internal/localstack"
)

// Config describes a proxy.
type Config struct {
	// Target is the host and port to forward to.
	Target string
	// Delay is added in each direction, so a round trip takes twice as much
	// longer. It is latency, not a rate limit: bytes overlap on the way.
	Delay time.Duration
}

// Proxy forwards connections to one target. It is safe for concurrent use.
type Proxy struct {
	delay    time.Duration
	listener *net.TCPListener
	running  sync.WaitGroup

	cutAt      atomic.Pointer[[]byte]
	answersCut atomic.Int64

	mu       sync.Mutex
	target   string
	refusing bool
	open     map[*net.TCPConn]*link // by the client's connection
}

// link is one connection through the proxy.
type link struct {
	target string
	cancel context.CancelFunc
	silent atomic.Bool
}

// Start returns a proxy that is listening on a free loopback port.
func Start(cfg Config) (*Proxy, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	p := &Proxy{delay: cfg.Delay, target: cfg.Target, listener: listener, open: map[*net.TCPConn]*link{}}
	p.running.Go(p.accept)
	return p, nil
}

// Port returns the loopback port.
func (p *Proxy) Port() int { return p.listener.Addr().(*net.TCPAddr).Port }

// Addr returns the address for clients to use in place of the target's.
func (p *Proxy) Addr() string { return localstack.Addr(p.Port()) }

// Cut resets every open connection. New ones are still taken.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client, l := range p.open {
		reset(client)
		l.cancel()
	}
}

// Silence makes every open connection lose all that is sent on it, as a firewall
// does that has forgotten it. Neither end learns that the other has closed, until
// Cut. New connections work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.open {
		l.silent.Store(true)
	}
}

// Refuse starts an outage: it resets every open connection, and every new one
// until Resume.
func (p *Proxy) Refuse() {
	p.setRefusing(true)
	p.Cut()
}

// Redirect sends new connections to another target.
func (p *Proxy) Redirect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Resume ends an outage.
func (p *Proxy) Resume() { p.setRefusing(false) }

// Close stops listening, resets every connection and waits for them to end.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.Refuse()
	p.running.Wait()
	return err
}

func (p *Proxy) setRefusing(refusing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = refusing
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.AcceptTCP()
		if err != nil {
			return
		}
		p.admit(client)
	}
}

func (p *Proxy) admit(client *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusing {
		reset(client)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{target: p.target, cancel: cancel}
	p.open[client] = l
	p.running.Go(func() {
		defer cancel()
		p.serve(ctx, client, l)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, client)
	})
}

func (p *Proxy) serve(ctx context.Context, client *net.TCPConn, l *link) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.target)
	if err != nil {
		reset(client)
		return
	}
	server := conn.(*net.TCPConn)
	abort := func() { reset(client); reset(server) }
	defer context.AfterFunc(ctx, abort)()

	var directions sync.WaitGroup
	for _, ends := range [][2]*net.TCPConn{{server, client}, {client, server}} {
		directions.Go(func() {
			var to io.Writer = lossy{ends[0], &l.silent}
			if ends[0] == client {
				to = answerCutter{to, p}
			}
			err := forward(ctx, to, ends[1], p.delay)
			switch {
			case l.silent.Load():
				<-ctx.Done()
			case err != nil:
				abort()
			default:
				_ = ends[0].CloseWrite()
			}
		})
	}
	directions.Wait()
	if ctx.Err() != nil {
		abort()
	}
	_, _ = client.Close(), server.Close()
}

// reset closes with a TCP reset, which the peer cannot take for a clean end.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}
