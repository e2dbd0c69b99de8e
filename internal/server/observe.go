package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/policy"
)

const requestIDHeader = "X-Request-Id"

// observer gives each request an id and a caller's address, and logs and counts it.
type observer struct {
	next      http.Handler
	log       *slog.Logger
	metrics   *metrics
	proxies   policy.Networks // whose X-Forwarded-* headers are believed
	publicURL string
	admission *admission
}

var requestID = regexp.MustCompile(`^[\w.:=-]{1,64}$`)

func (o *observer) describe(r *http.Request) *call.Info {
	info := &call.Info{ID: r.Header.Get(requestIDHeader)}
	if info.ID == "" || !requestID.MatchString(info.ID) {
		info.ID = digest.NewToken().String()[:16]
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	info.Address = peer.Addr().Unmap()
	secure, host := r.TLS != nil, r.Host
	if o.proxies.Contains(info.Address) {
		secure = secure || firstValue(r.Header, "X-Forwarded-Proto") == "https"
		host = cmp.Or(firstValue(r.Header, "X-Forwarded-Host"), host)
		info.Address = o.forwardedFor(r.Header, info.Address)
	}
	switch {
	case o.publicURL != "":
		info.Origin = o.publicURL
	case secure:
		info.Origin = "https://" + host
	default:
		info.Origin = "http://" + host
	}
	return info
}

func firstValue(h http.Header, name string) string {
	first, _, _ := strings.Cut(h.Get(name), ",")
	return strings.TrimSpace(first)
}

// forwardedFor returns the nearest hop that is not a proxy of ours. What lies
// beyond it is only what the caller claims. If that hop is no address, the
// caller's is unknown, and fits no network of a policy.
func (o *observer) forwardedFor(h http.Header, address netip.Addr) netip.Addr {
	hops := strings.FieldsFunc(strings.Join(h.Values("X-Forwarded-For"), ","), func(c rune) bool { return c == ',' || c == ' ' })
	for _, hop := range slices.Backward(hops) {
		if address, _ = netip.ParseAddr(hop); !address.IsValid() {
			withPort, _ := netip.ParseAddrPort(hop)
			address = withPort.Addr()
		}
		if !o.proxies.Contains(address) {
			break
		}
	}
	return address.Unmap()
}

func (o *observer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start, info, reply := time.Now(), o.describe(r), &countedReply{ResponseWriter: w}
	w.Header().Set(requestIDHeader, info.ID)
	r = r.WithContext(call.With(r.Context(), info))
	o.metrics.inFlight.Inc()
	isSeated := false
	info.Admit = func(ctx context.Context) (err error) {
		if !isSeated {
			err = o.admission.enter(ctx)
			isSeated = err == nil
		}
		return err
	}
	defer func() { // also for a download that is broken off
		if isSeated {
			o.admission.leave()
		}
		o.metrics.inFlight.Dec()
		took, status := time.Since(start), cmp.Or(reply.status, http.StatusOK)
		o.metrics.count(info, status, took, max(r.ContentLength, 0), reply.bytes)
		// A 404 or a failed condition is how clients ask questions.
		level := slog.LevelDebug
		if status >= 400 && !slices.Contains([]int{404, 409, 412, 416}, status) {
			level = slog.LevelInfo
		}
		if o.log.Enabled(r.Context(), level) {
			// Not its query or headers, which can hold tokens and signatures.
			o.log.Log(r.Context(), level, "request", "protocol", info.Protocol, "route", info.Route, "method", r.Method,
				"path", r.URL.Path[:min(len(r.URL.Path), 1200)], "status", status, "bytes", reply.bytes, "took", took, "user", info.User, "address", info.Address)
		}
	}()
	o.next.ServeHTTP(reply, r)
}

type countedReply struct {
	http.ResponseWriter
	status int
	bytes  int64
}

func (c *countedReply) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *countedReply) WriteHeader(status int) {
	if c.status == 0 && status >= http.StatusOK {
		c.status = status
	}
	if status == http.StatusServiceUnavailable {
		c.Header().Set("Retry-After", "1")
	}
	c.ResponseWriter.WriteHeader(status)
}

func (c *countedReply) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p)
	c.bytes += int64(n)
	return n, err
}
