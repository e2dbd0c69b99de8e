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

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

// maxBody is the largest JSON body. It has room for 1,000 paths of the greatest
// length, however they are escaped.
const maxBody = 8 << 20

type api struct {
	huma    huma.API
	service *service.Service
	log     *slog.Logger
}

// huma takes its error type from a variable of its package.
var useOurErrors = sync.OnceFunc(func() { huma.NewError = newRequestError })

// New returns the handler of everything under wire.Base.
func New(svc *service.Service, version string, log *slog.Logger) http.Handler {
	useOurErrors()
	config := huma.DefaultConfig("Varve", version)
	config.CreateHooks, config.DocsPath, config.SchemasPath, config.OpenAPIPath = nil, "", "", ""
	config.AllowAdditionalPropertiesByDefault = true // lakeFS's clients send fields that Varve has no use for
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"basic": {Type: "http", Scheme: "basic"}}
	config.Security = []map[string][]string{{"basic": {}}}
	mux := http.NewServeMux()
	a := &api{humago.NewWithPrefix(mux, wire.Base, config), svc, log}
	a.repositoryRoutes()
	a.refRoutes()
	a.commitRoutes()
	a.mergeRoutes()
	a.diffRoutes()
	a.objectRoutes()
	a.transferRoutes()
	mux.HandleFunc("GET "+wire.Base+"/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, a.huma.OpenAPI())
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == wire.Base+"/healthcheck" {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		session, err := a.authenticate(r)
		if err == nil {
			if _, pattern := mux.Handler(r); pattern == "" {
				err = fault.New(fault.NotFound, "the API has no route %s %.200s", r.Method, r.URL.Path)
			}
		}
		if err != nil {
			a.fail(w, r, err)
			return
		}
		mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), sessionKey{}, session)))
	})
}

type sessionKey struct{}

func (a *api) authenticate(r *http.Request) (*service.Session, error) {
	id, secret, ok := r.BasicAuth()
	if !ok {
		return nil, fault.New(fault.Unauthenticated, "error authenticating request: send an access key id and its secret by HTTP Basic authentication")
	}
	session, err := a.service.Login(r.Context(), id, secret)
	if fault.KindOf(err) == fault.Unauthenticated {
		return nil, fault.New(fault.Unauthenticated, "error authenticating request: %w", err)
	}
	return session, err
}

// op describes a route.
type op struct {
	method, path, id, summary string
	status                    int
}

// route serves o with handle.
func route[I, O any](a *api, o op, handle func(context.Context, *service.Session, *I) (*O, error)) {
	huma.Register(a.huma, huma.Operation{
		Method: o.method, Path: o.path, OperationID: o.id, Summary: o.summary, DefaultStatus: o.status, MaxBodyBytes: maxBody,
	}, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, ctx.Value(sessionKey{}).(*service.Session), in)
		if err != nil {
			return nil, a.translate(ctx, o.id, err)
		}
		return out, nil
	})
}

// The paths that most routes start with, and their parameters.
const (
	repoPath   = "/repositories/{repository}"
	branchPath = repoPath + "/branches/{branch}"
	refPath    = repoPath + "/refs/{ref}"
)

// huma fills only exported fields, embedded ones too.
type (
	// InRepo is the parameter of repoPath.
	InRepo struct {
		Repository string `path:"repository"`
	}
	// OnBranch is the parameters of branchPath.
	OnBranch struct {
		InRepo
		Branch string `path:"branch"`
	}
	// AtRef is the parameters of refPath.
	AtRef struct {
		InRepo
		Ref string `path:"ref"`
	}
	// Forced is the force parameter of a request without a JSON body.
	Forced struct {
		Force bool `query:"force" doc:"Allow it although the repository is read-only."`
	}
)

func (in InRepo) repository() string { return in.Repository }
func (in Forced) forced() bool       { return in.Force }

// reads serves o with a handler that reads the repository in its path.
func reads[I interface{ repository() string }, O any](a *api, o op, handle func(context.Context, *service.Reader, *I) (*O, error)) {
	route(a, o, func(ctx context.Context, s *service.Session, in *I) (*O, error) {
		r, err := s.Repo(ctx, (*in).repository())
		if err != nil {
			return nil, err
		}
		return handle(ctx, r, in)
	})
}

// changing is the input of a request that changes a repository.
type changing interface {
	repository() string
	forced() bool
}

// writes serves o with a handler that changes the repository in its path.
func writes[I changing, O any](a *api, o op, handle func(context.Context, *service.Writer, *I) (*O, error)) {
	route(a, o, func(ctx context.Context, s *service.Session, in *I) (*O, error) {
		w, err := s.Writer(ctx, (*in).repository(), (*in).forced())
		if err != nil {
			return nil, err
		}
		return handle(ctx, w, in)
	})
}

type forceable interface{ Forced() bool }

// repoBody and branchBody are the inputs of requests with a JSON body.
type (
	repoBody[B forceable] struct {
		InRepo
		Body B
	}
	branchBody[B forceable] struct {
		OnBranch
		Body B
	}
)

func (in repoBody[B]) forced() bool   { return in.Body.Forced() }
func (in branchBody[B]) forced() bool { return in.Body.Forced() }

// reply is a JSON reply.
type reply[B any] struct {
	Body B
}

func replyWith[B any](body B) *reply[B] { return &reply[B]{body} }

// none is a reply without a body.
type none struct{}
