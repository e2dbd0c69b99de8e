package cli

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/transfer"
)

// progress is the transfer.Observer of cp and mv, and the workcopy.Progress of a working copy.
type progress struct {
	bars  *mpb.Progress // nil unless a bar is shown
	bar   *mpb.Bar
	start time.Time
	// The bar reads these when it is drawn, so a transfer never waits for it.
	items, itemsDone, bytes, bytesDone atomic.Int64

	mu            sync.Mutex
	console       console // a copy, whose messages go above the bar
	results       array
	finished      int
	finishedBytes int64
}

// itemWeight is the bytes that an item counts for beyond its size, so that the
// bar moves for empty files too.
const itemWeight = 4 << 10

func newProgress(c *console, showBar bool) *progress {
	p := &progress{console: *c, results: array{console: c}, start: time.Now()}
	if !showBar {
		return p
	}
	p.bars = mpb.New(mpb.WithOutput(c.messages), mpb.WithWidth(30))
	p.console.messages = p.bars
	p.bar = p.bars.New(0, mpb.BarStyle(), mpb.BarFillerMiddleware(p.measure), mpb.AppendDecorators(decor.Any(p.figures)))
	return p
}

// measure has style draw p's own counts, whose total grows as items are found.
func (p *progress) measure(style mpb.BarFiller) mpb.BarFiller {
	return mpb.BarFillerFunc(func(w io.Writer, s decor.Statistics) error {
		s.Total = p.bytes.Load() + itemWeight*p.items.Load()
		s.Current = min(s.Total, p.bytesDone.Load()+itemWeight*p.itemsDone.Load())
		return style.Fill(w, s)
	})
}

func (p *progress) figures(decor.Statistics) string {
	done := p.bytesDone.Load()
	rate := float64(done) / max(time.Since(p.start).Seconds(), 0.1)
	return fmt.Sprintf("%d/%d objects  %s/%s  %s/s",
		p.itemsDone.Load(), p.items.Load(), display.Bytes(done), display.Bytes(max(done, p.bytes.Load())), display.Bytes(int64(rate)))
}

// stop takes the bar off the screen.
func (p *progress) stop() {
	if p.bars != nil {
		p.bar.Abort(true)
		p.bars.Wait()
	}
}

func (p *progress) Found(size int64) {
	p.items.Add(1)
	p.bytes.Add(size)
}

func (p *progress) Advanced(bytes int64) { p.bytesDone.Add(bytes) }

func (p *progress) Done() { p.itemsDone.Add(1) }

func (p *progress) Finished(r transfer.Result) {
	p.itemsDone.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished, p.finishedBytes = p.finished+1, p.finishedBytes+r.SizeBytes; p.console.json {
		_ = p.results.add(r) // Run reports it
	}
}

func (p *progress) Failed(err error) {
	p.itemsDone.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.console.complain(err)
}

func (p *progress) Skipped(place transfer.Place, why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.console.note("Skipped %s: %s.", quote(place.String()), why)
}
