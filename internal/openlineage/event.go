// Package openlineage reads the events that Spark, Airflow and other clients of OpenLineage send, and
// gathers those of one run. It follows version 2-0-2 of the specification, and passes over what it has no use for.
package openlineage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// Event is a run's, a job's or a dataset's.
type Event struct {
	Type string `json:"eventType"`
	Run  struct {
		ID     string `json:"runId"`
		Facets facets `json:"facets"`
	} `json:"run"`
	Job     Named     `json:"job"`
	Dataset Named     `json:"dataset"`
	Inputs  []Dataset `json:"inputs"`
	Outputs []Dataset `json:"outputs"`
}

// Named is a job or a dataset.
type Named struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Facets    facets `json:"facets"`
}

// Dataset is an input or an output.
type Dataset struct {
	Named
	OutputFacets facets `json:"outputFacets"`
}

type facets map[string]json.RawMessage

// read leaves into as it is where a facet is absent or of another shape, as producers differ.
func (f facets) read(name string, into any) { _ = json.Unmarshal(f[name], into) }

// The most bytes of an event, of a name, and of a query that is kept; and the most datasets of a run.
const (
	MaxEvent          = 16 << 20
	maxName, maxQuery = 2048, 256 << 10
	maxDatasets       = 2000
)

// Check returns what is wrong with it, or nil.
func (e *Event) Check() error {
	all := []Named{e.Job}
	if e.Job.Name == "" && e.Dataset.Name != "" {
		all[0] = e.Dataset
	}
	for _, d := range slices.Concat(e.Inputs, e.Outputs) {
		all = append(all, d.Named)
	}
	for _, n := range all {
		if n.Namespace == "" || n.Name == "" || len(n.Namespace)+len(n.Name) > maxName {
			return fault.New(fault.Invalid, "invalid event: a job and each dataset need a namespace and a name, of %d bytes at most", maxName)
		}
	}
	switch {
	case !slices.Contains([]string{"", "START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"}, e.Type):
		return fault.New(fault.Invalid, "invalid event: %.40q is no eventType", e.Type)
	case e.Type != "" && e.Run.ID == "" || len(e.Run.ID) > maxName:
		return fault.New(fault.Invalid, "invalid event: that of a run needs a runId")
	case len(all) > maxDatasets:
		return errTooMany
	}
	return nil
}

var errTooMany = fault.New(fault.TooLarge, "a run may have %d datasets", maxDatasets)

// Completes reports whether its outputs are there. That of a job without a run says so for good.
func (e *Event) Completes() bool { return e.Type == "COMPLETE" || e.Run.ID == "" }

// Ends reports whether the run is over.
func (e *Event) Ends() bool { return e.Completes() || e.Type == "ABORT" || e.Type == "FAIL" }

func (n Named) String() string {
	return strings.TrimSuffix(n.Namespace, "/") + "/" + strings.TrimPrefix(n.Name, "/")
}

// Places returns where in a lake a dataset may lie: a bucket may be a repository, and a table may name its folder.
func (d Dataset) Places() (all []wire.Dataset) {
	var links struct{ Identifiers []Named }
	d.Facets.read("symlinks", &links)
	for _, n := range append([]Named{d.Named}, links.Identifiers...) {
		scheme, rest, _ := strings.Cut(n.String(), "://")
		parts := strings.SplitN(rest, "/", 3)
		if slices.Contains([]string{"s3", "s3a", "s3n", "lakefs", "varve"}, scheme) && len(parts) == 3 && strings.Trim(parts[2], "/") != "" {
			all = append(all, wire.Dataset{Repository: parts[0], Ref: parts[1], Path: strings.TrimSuffix(parts[2], "/")})
		}
	}
	return all
}

// Outside returns its name without any password.
func (d Dataset) Outside() string {
	if u, err := url.Parse(d.Namespace); err == nil && u.User != nil {
		u.User = nil
		d.Namespace = u.String()
	}
	return d.String()
}

// describe adds to a step what the event says of the job and the run.
func (e *Event) describe(s *wire.Step) {
	var sql struct{ Query string }
	var code struct{ Type, Version string }
	var execution struct {
		Parameters []struct {
			Key   string
			Value any
		}
	}
	e.Job.Facets.read("sql", &sql)
	e.Job.Facets.read("sourceCodeLocation", &code)
	e.Run.Facets.read("executionParameters", &execution)
	s.Job, s.Run = e.Job.String(), e.Run.ID
	if len(sql.Query) <= maxQuery {
		s.SQL = cmp.Or(sql.Query, s.SQL)
	}
	if strings.EqualFold(code.Type, "git") && len(code.Version) <= maxName {
		s.Git = cmp.Or(code.Version, s.Git)
	}
	for _, p := range execution.Parameters {
		if s.Params == nil {
			s.Params = map[string]string{}
		}
		if p.Key != "" && p.Value != nil {
			s.Params[p.Key] = fmt.Sprint(p.Value)
		}
	}
}

// metrics returns the statistics of an output, or nil.
func (d Dataset) metrics() map[string]any {
	var stats struct{ RowCount, Size, FileCount *int64 }
	d.OutputFacets.read("outputStatistics", &stats)
	all := map[string]any{}
	for name, n := range map[string]*int64{"rows": stats.RowCount, "bytes": stats.Size, "files": stats.FileCount} {
		if n != nil {
			all[name] = *n
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}
