package fetch

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxZstdWindow is the most that libzstd decodes by default, and so the most that a broker takes.
const maxZstdWindow = 128 << 20

// stream decompresses one batch at a time, in as much memory as the codec's window or block takes.
type stream struct {
	*bufio.Reader
	source bytes.Reader
	gzip   gzip.Reader
	snappy snappyReader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

var streams = sync.Pool{New: func() any {
	// The options are valid. With a concurrency of 1 it has no goroutine, and needs no Close.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return &stream{Reader: bufio.NewReader(nil), lz4: lz4.NewReader(nil), zstd: decoder}
}}

// openStream must be followed by close, unless it fails.
func openStream(compressed []byte, codec kgo.CompressionCodecType) (*stream, error) {
	s := streams.Get().(*stream)
	s.source.Reset(compressed)
	var err error
	switch codec {
	case kgo.CodecGzip:
		err = s.gzip.Reset(&s.source)
		s.Reset(&s.gzip)
	case kgo.CodecSnappy:
		s.snappy.reset(compressed)
		s.Reset(&s.snappy)
	case kgo.CodecLz4:
		s.lz4.Reset(&s.source)
		s.Reset(s.lz4)
	case kgo.CodecZstd:
		err = s.zstd.Reset(&s.source)
		s.Reset(s.zstd)
	default:
		err = fmt.Errorf("unknown compression codec %d", codec)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stream) close() {
	s.source.Reset(nil)
	s.snappy.reset(nil)
	streams.Put(s)
}

const (
	// The Java client frames snappy blocks: this prefix, two versions, and then each block after its length.
	xerialPrefix      = "\x82SNAPPY\x00"
	xerialHeaderBytes = 16
	// maxSnappyRatio follows from the format, in which 3 bytes copy at most 64.
	maxSnappyRatio = 22
)

var errSnappy = errors.New("malformed snappy data")

// snappyReader reads framed blocks, or the single bare block that other clients write.
type snappyReader struct {
	compressed []byte
	framed     bool
	// unread is the end of block.
	block, unread []byte
}

func (r *snappyReader) reset(compressed []byte) {
	*r = snappyReader{compressed: compressed, block: r.block}
	if len(compressed) >= xerialHeaderBytes && string(compressed[:len(xerialPrefix)]) == xerialPrefix {
		r.compressed, r.framed = compressed[xerialHeaderBytes:], true
	}
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if err := r.decodeBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snappyReader) decodeBlock() error {
	block, rest := r.compressed, []byte(nil)
	if len(block) == 0 {
		return io.EOF
	}
	if r.framed {
		if len(block) < lengthBytes || int64(binary.BigEndian.Uint32(block)) > int64(len(block)-lengthBytes) {
			return errSnappy
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(block))
		block, rest = block[lengthBytes:end], block[end:]
	}
	size, err := s2.DecodedLen(block)
	if err != nil || size > maxSnappyRatio*len(block) {
		return errSnappy
	}
	r.block, err = s2.Decode(r.block[:cap(r.block)], block)
	r.compressed, r.unread = rest, r.block
	return err
}
