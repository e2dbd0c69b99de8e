package server

import (
	"cmp"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/lake"
)

// metrics is what Prometheus scrapes. It needs no credentials, so no label may
// name a repository, a path or a user.
type metrics struct {
	http.Handler
	requests       *prometheus.CounterVec
	durations      *prometheus.HistogramVec
	received, sent *prometheus.CounterVec
	inFlight       prometheus.Gauge
	registry       *prometheus.Registry
}

func newMetrics(l *lake.Lake, version string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge("varve_build_info", "Always 1.", prometheus.Labels{"version": version}, func() float64 { return 1 })
	gauge("varve_journal_backlog_bytes", "About how much is in the database and not yet in the bucket.", nil, func() float64 { return float64(l.Shipping().Backlog) })
	flag := func(name, help string, is func() bool) {
		gauge(name, help, nil, func() float64 {
			if is() {
				return 1
			}
			return 0
		})
	}
	flag("varve_journal_failing", "1 if the last shipment to the bucket failed.", func() bool { return l.Shipping().Trouble != nil })
	flag("varve_leader", "1 on the server that ships to the bucket and does the background work.", l.Leads)
	if c := l.Catalog.Homes().Cache; c != nil {
		for result, count := range map[string]*atomic.Int64{"hit": &c.Hits, "miss": &c.Misses} {
			with.NewCounterFunc(prometheus.CounterOpts{Name: "varve_cache_reads_total", Help: "Blocks wanted from the disk cache.", ConstLabels: prometheus.Labels{"result": result}},
				func() float64 { return float64(count.Load()) })
		}
	}
	return &metrics{
		Handler:  promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		registry: registry,
		requests: counter("varve_requests_total", "Requests that have been answered.", "protocol", "route", "code"),
		received: counter("varve_request_bytes_total", "The stated lengths of requests' bodies.", "protocol"),
		sent:     counter("varve_response_bytes_total", "Bytes sent in replies' bodies.", "protocol"),
		inFlight: with.NewGauge(prometheus.GaugeOpts{Name: "varve_requests_in_flight", Help: "Requests under way."}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "varve_request_duration_seconds", Help: "From a request's headers to the end of its reply.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 11),
		}, []string{"protocol", "route"}),
	}
}

func (m *metrics) count(info *call.Info, status int, took time.Duration, received, sent int64) {
	route := cmp.Or(info.Route, "unknown")
	m.requests.WithLabelValues(info.Protocol, route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(info.Protocol, route).Observe(took.Seconds())
	if status < 400 {
		m.received.WithLabelValues(info.Protocol).Add(float64(received))
	}
	m.sent.WithLabelValues(info.Protocol).Add(float64(sent))
}
