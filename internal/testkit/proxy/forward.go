package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	chunkBytes     = 64 << 10
	chunksInFlight = 128 // per direction of a connection; beyond it the sender waits
)

var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// chunk is the result of one read, and the time at which it arrives.
type chunk struct {
	buffer *[chunkBytes]byte
	size   int
	err    error
	due    time.Time
}

// lossy drops what is written to it once silent is set.
type lossy struct {
	io.Writer
	silent *atomic.Bool
}

func (w lossy) Write(data []byte) (int, error) {
	if w.silent.Load() {
		return len(data), nil
	}
	return w.Writer.Write(data)
}

// forward copies src to dst until src ends, holding each byte for delay.
func forward(ctx context.Context, dst io.Writer, src *net.TCPConn, delay time.Duration) error {
	if delay <= 0 {
		_, err := io.Copy(dst, src)
		return err
	}
	line := make(chan chunk, chunksInFlight)
	go func() {
		defer close(line)
		for err := error(nil); err == nil; {
			c := chunk{buffer: buffers.Get().(*[chunkBytes]byte)}
			c.size, err = src.Read(c.buffer[:])
			c.err, c.due = err, time.Now().Add(delay)
			line <- c
		}
	}()
	err := deliver(ctx, dst, line)
	if err != nil {
		reset(src)
	}
	for c := range line {
		buffers.Put(c.buffer)
	}
	return err
}

func deliver(ctx context.Context, dst io.Writer, line <-chan chunk) error {
	clock, err := newTimer(ctx)
	if err != nil {
		return err
	}
	defer clock.close()
	for c := range line {
		if wait := time.Until(c.due); wait > 0 {
			if err := clock.sleep(wait); err != nil {
				return err
			}
		}
		if errors.Is(c.err, io.EOF) {
			return nil
		}
		if c.err != nil {
			return c.err
		}
		if _, err := dst.Write(c.buffer[:c.size]); err != nil {
			return err
		}
		buffers.Put(c.buffer)
	}
	return nil
}
