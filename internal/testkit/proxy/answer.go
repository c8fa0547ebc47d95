package proxy

import (
	"bytes"
	"errors"
	"io"
)

var errAnswerCut = errors.New("the answer was cut")

// CutAtAnswer resets the next connection on which the target sends these bytes, in place of
// passing them on. The target has then acted, and its client cannot know.
func (p *Proxy) CutAtAnswer(answer []byte) { p.cutAt.Store(&answer) }

// AnswersCut counts the connections that [Proxy.CutAtAnswer] has reset.
func (p *Proxy) AnswersCut() int64 { return p.answersCut.Load() }

// answerCutter fails the write that has the awaited bytes.
type answerCutter struct {
	io.Writer
	proxy *Proxy
}

func (w answerCutter) Write(data []byte) (int, error) {
	awaited := w.proxy.cutAt.Load()
	if awaited == nil || !bytes.Contains(data, *awaited) {
		return w.Writer.Write(data)
	}
	first := w.proxy.cutAt.CompareAndSwap(awaited, nil)
	if !first {
		return w.Writer.Write(data)
	}
	w.proxy.answersCut.Add(1)
	return 0, errAnswerCut
}
