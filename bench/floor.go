package main

import (
	"io"
	"net/http"
	"strconv"
	"time"
)

// floorVariable makes this program the server that does nothing, at that address.
const floorVariable = "VARVE_BENCH_FLOOR"

// serveFloor drops what it is sent, and answers a GET of a number with so many zeros.
func serveFloor(address string) error {
	zeros := make([]byte, 1<<20)
	server := http.Server{Addr: address, ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		buf := buffers.Get().(*[256 << 10]byte)
		defer buffers.Put(buf)
		_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, r.Body, buf[:]) // whose own buffer is small
		left, _ := strconv.Atoi(r.URL.Path[1:])                                  // none for any other path
		w.Header().Set("Content-Length", strconv.Itoa(left))
		for ; left > 0 && err == nil; left -= len(zeros) {
			_, err = w.Write(zeros[:min(left, len(zeros))])
		}
	})}
	return server.ListenAndServe()
}
