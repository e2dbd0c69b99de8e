// Package api translates the REST API to the service. Its routes, shapes and
// status codes are lakeFS's, with Varve's own beside them.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/hook/script"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

// Config is the settings of the API.
type Config struct {
	Version string
	// NoPresign refuses to presign URLs, and tells clients not to ask.
	NoPresign bool
	Log       *slog.Logger
}

type api struct {
	Config
	service *service.Service
	mux     *http.ServeMux
	huma    huma.API
	routes  map[string]routeInfo // by mux's pattern
	kept    keptSessions
}

type routeInfo struct {
	id   string
	open bool // it is served without the usual credentials
}

// huma takes its error type from a variable of its package.
var useOurErrors = sync.OnceFunc(func() { huma.NewError = newRequestError })

// Handler serves everything under wire.Base.
type Handler interface {
	http.Handler
	// ServeScript answers the request of a hook's script, as whoever set that off.
	ServeScript(ctx context.Context, caller []byte, repository string, r script.Request) (status int, body []byte, _ error)
}

// New returns a Handler.
func New(svc *service.Service, c Config) Handler {
	useOurErrors()
	a := &api{Config: c, service: svc, mux: http.NewServeMux(), routes: map[string]routeInfo{}}
	a.huma = humago.NewWithPrefix(a.mux, wire.Base, humaConfig(c.Version))
	a.serverRoutes()
	a.loginRoutes()
	a.repositoryRoutes()
	a.refRoutes()
	a.commitRoutes()
	a.mergeRoutes()
	a.diffRoutes()
	a.tableRoutes()
	a.sqlRoutes()
	a.ingestRoutes()
	a.chartRoutes()
	a.searchRoutes()
	a.lineageRoutes()
	a.objectRoutes()
	a.transferRoutes()
	a.copyRoutes()
	a.presignRoutes()
	a.stagingRoutes()
	a.multipartRoutes()
	a.importRoutes()
	a.protectionRoutes()
	a.hookRoutes()
	a.pullRoutes()
	a.retentionRoutes()
	a.upkeepRoutes()
	a.userRoutes()
	a.policyRoutes()
	a.auditRoutes()
	a.absentRoutes()
	a.describe()
	return a
}

type sessionKey struct{}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, pattern := a.mux.Handler(r)
	route, known := a.routes[pattern]
	ctx := r.Context()
	if call.From(ctx).Route = route.id; !route.open {
		session, err := a.authenticate(r)
		if err == nil && !known {
			err = fault.New(fault.NotFound, "the API has no route %s %.200s", r.Method, r.URL.Path)
		}
		if err != nil {
			a.fail(w, r, err)
			return
		}
		r = r.WithContext(context.WithValue(ctx, sessionKey{}, session))
	}
	a.mux.ServeHTTP(w, r)
}
