package transfer

import (
	"io"
	"sync/atomic"
)

// meter reports the progress of one item.
type meter struct {
	observer Observer
	done     atomic.Int64
}

// settle sets how much of the item is done.
func (m *meter) settle(bytes int64) { m.observer.Advanced(bytes - m.done.Swap(bytes)) }

// watch starts the item, or starts it again, with the bytes of r.
func (m *meter) watch(r io.ReadCloser) io.ReadCloser {
	m.settle(0)
	return metered{r, m}
}

type metered struct {
	io.ReadCloser
	meter *meter
}

func (r metered) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.meter.done.Add(int64(n))
	r.meter.observer.Advanced(int64(n))
	return n, err
}
