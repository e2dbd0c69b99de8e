package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

const (
	linesType = "application/x-ndjson"
	// heartbeat is the longest silence in a job's progress, so that no proxy takes it for dead.
	heartbeat = 10 * time.Second
)

// Watched is the parameter of a request that may take long.
type Watched struct {
	Progress bool `query:"progress" doc:"Answer with lines of JSON: progress, and last the result or the error."`
}

func (in Watched) watched() bool { return in.Progress }

// job serves o with a handler that may take long, and ends when its caller hangs up.
func job[I interface{ watched() bool }, O any](a *api, o op, run func(context.Context, *service.Session, *I, func(gc.Progress)) (*O, error)) {
	route(a, o, func(ctx context.Context, s *service.Session, in *I) (*huma.StreamResponse, error) {
		return a.stream(func(w http.ResponseWriter, _ *http.Request) error {
			lines := &jobLines[O]{w: w}
			var watch func(gc.Progress)
			if (*in).watched() {
				watch = lines.tell
			}
			defer lines.end(nil)
			result, err := run(ctx, s, in, watch)
			last := &wire.JobLine[O]{Result: result}
			switch {
			case !lines.begun() && err != nil:
				return err
			case watch == nil:
				writeJSON(w, http.StatusOK, result)
				return nil
			case err != nil:
				f := a.translate(ctx, err)
				last = &wire.JobLine[O]{Error: &f.Body, Status: f.status}
			}
			lines.end(last)
			return nil
		}), nil
	})
	doc := a.huma.OpenAPI()
	described := doc.Paths[o.path].Post
	if o.method == http.MethodGet {
		described = doc.Paths[o.path].Get
	}
	described.Responses["200"].Content = map[string]*huma.MediaType{
		"application/json": {Schema: doc.Components.Schemas.Schema(reflect.TypeFor[O](), true, "")},
		linesType:          {Schema: doc.Components.Schemas.Schema(reflect.TypeFor[wire.JobLine[O]](), true, "")},
	}
}

// jobLines is a reply in lines. It begins with the first, so that a refusal has its own status.
type jobLines[O any] struct {
	w     http.ResponseWriter
	mu    sync.Mutex
	again *time.Timer
	ended bool
}

func (l *jobLines[O]) begun() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.again != nil
}

func (l *jobLines[O]) tell(p gc.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.write(&wire.JobLine[O]{Progress: (*wire.Progress)(&p)})
		l.again = time.AfterFunc(heartbeat, func() { l.tell(p) })
	}
}

// end writes the last line, if there is one. Nothing follows it.
func (l *jobLines[O]) end(last *wire.JobLine[O]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended = true; last != nil {
		l.write(last)
	}
}

// write fails only if the client has gone, which ends the job.
func (l *jobLines[O]) write(line *wire.JobLine[O]) {
	if l.again == nil {
		l.w.Header().Set("Content-Type", linesType)
		l.w.Header().Set("X-Accel-Buffering", "no") // for nginx
	} else {
		l.again.Stop()
	}
	_ = json.NewEncoder(l.w).Encode(line)
	_ = http.NewResponseController(l.w).Flush()
}
