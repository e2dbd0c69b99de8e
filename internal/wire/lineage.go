package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
)

// The ways in which data comes from other data.
const (
	ByCommand = "run"
	ByQuery   = "derive"
	ByTable   = "create-table"
	ByIngest  = "ingest"
	ByJob     = "job"
	ByImport  = "import"
	ByCopy    = "copy"
	ByMove    = "move"
)

// Step says how some outputs were made. It is also the record that is stored with them, as YAML. Varve's own.
//
// Its paths start at the top of the repository, and those of folders end in a slash.
type Step struct {
	Command []string `json:"command,omitempty" yaml:"command,omitempty,flow"`
	Dir     string   `json:"dir,omitempty" yaml:"dir,omitempty" doc:"Where the command runs, from the top of its working copy."`
	SQL     string   `json:"sql,omitempty" yaml:"sql,omitempty"`
	Table   bool     `json:"table,omitempty" yaml:"table,omitempty" doc:"CREATE TABLE AS has made it."`
	Ingest  bool     `json:"ingest,omitempty" yaml:"ingest,omitempty" doc:"Its first input has become a table by the second, which is a recipe."`
	Job     string   `json:"job,omitempty" yaml:"job,omitempty" doc:"The namespace and name of a job of OpenLineage's."`
	Run     string   `json:"run,omitempty" yaml:"run,omitempty" doc:"The id of that job's run."`

	Params  map[string]string `json:"params,omitempty" yaml:"params,omitempty"`
	Inputs  []Input           `json:"inputs,omitempty" yaml:"inputs,omitempty"`
	Copy    CopyPart          `json:"copy,omitzero" yaml:"copy,omitempty" doc:"The working copy that the command ran in."`
	Code    map[string]string `json:"code,omitempty" yaml:"code,omitempty" doc:"The SHA-256 of each input that the repository does not keep, by its path from dir."`
	Scripts map[string]string `json:"scripts,omitempty" yaml:"scripts,omitempty" doc:"The id of the contents that each script among its inputs had when its author last ran it."`
	Outputs []Output          `json:"outputs" yaml:"outputs"`

	MetricsFile string         `json:"metrics_file,omitempty" yaml:"metrics_file,omitempty"`
	Metrics     map[string]any `json:"metrics,omitempty" yaml:"metrics,omitempty"`

	Git      string `json:"git_commit,omitempty" yaml:"git_commit,omitempty"`
	GitDirty bool   `json:"git_dirty,omitempty" yaml:"git_dirty,omitempty" doc:"Files that Git keeps had uncommitted changes."`

	// The server fills in the rest.
	Branch string    `json:"branch,omitempty" yaml:"branch,omitempty" doc:"Where it ran."`
	User   string    `json:"user,omitempty" yaml:"user,omitempty" doc:"Who ran it."`
	Time   time.Time `json:"time,omitzero" yaml:"time,omitempty"`
	Sum    string    `json:"recipe_id,omitempty" yaml:"recipe_id,omitempty" doc:"Tells whether the recipe has been edited since."`
	Author string    `json:"author,omitempty" yaml:"author,omitempty" doc:"Who wrote the command or the query."`
	Seal   string    `json:"seal,omitempty" yaml:"seal,omitempty" doc:"The server's proof of that."`
}

// How returns the way.
func (s *Step) How() string {
	switch {
	case s.Job != "":
		return ByJob
	case len(s.Command) > 0:
		return ByCommand
	case s.Ingest:
		return ByIngest
	case s.Table:
		return ByTable
	}
	return ByQuery
}

// Recipe returns the job, the command as a shell would take it, the query, or the path of an ingest's recipe.
func (s *Step) Recipe() string {
	if s.How() == ByIngest && len(s.Inputs) == 2 {
		return s.Inputs[1].Path
	}
	words := make([]string, len(s.Command))
	for i, word := range s.Command {
		if words[i] = word; word == "" || strings.ContainsFunc(word, isSpecial) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return cmp.Or(s.Job, strings.Join(words, " "), s.SQL)
}

func isSpecial(c rune) bool { return c <= ' ' || strings.ContainsRune("!\"#$&'()*;<>?[\\]^`{|}~", c) }

// Name returns the output that the step goes by.
func (s *Step) Name() string {
	if len(s.Outputs) == 0 {
		return ""
	}
	return s.Outputs[0].Path
}

// CopyPart is what a working copy has taken of a folder.
type CopyPart struct {
	At      string   `json:"at,omitempty" yaml:"at,omitempty" doc:"Its path from where the command runs, if that is outside it."`
	Folder  string   `json:"folder,omitempty" yaml:"folder,omitempty"`
	Include []string `json:"include,omitempty" yaml:"include,omitempty,flow"`
	Sample  string   `json:"sample,omitempty" yaml:"sample,omitempty"`
}

// Input is what a step has read.
type Input struct {
	External   string `json:"external,omitempty" yaml:"external,omitempty" doc:"Its name, if it is in no repository."`
	Repository string `json:"repository,omitempty" yaml:"repository,omitempty" doc:"Empty for the step's own."`
	Ref        string `json:"ref,omitempty" yaml:"ref,omitempty" doc:"Empty for whichever has the step."`
	Path       string `json:"path,omitempty" yaml:"path,omitempty"`
	Match      string `json:"match,omitempty" yaml:"match,omitempty" doc:"A pattern that selects among the folder's files."`
	Fixed      bool   `json:"fixed,omitempty" yaml:"fixed,omitempty" doc:"Later versions do not make the step stale."`
	Partial    bool   `json:"partial,omitempty" yaml:"partial,omitempty" doc:"The command saw only the copy's part of it."`
	Commit     string `json:"commit_id,omitempty" yaml:"commit,omitempty" doc:"One that has it as it was read."`
	Contents   `yaml:",inline"`
}

// IsOwn reports whether it is on the same ref as its step.
func (in Input) IsOwn() bool { return in.External == "" && in.Repository == "" && in.Ref == "" }

// Output is what a step has made.
type Output struct {
	Path     string `json:"path" yaml:"path"`
	Prepared bool   `json:"prepared,omitempty" yaml:"prepared,omitempty" doc:"The command finds it as an empty folder."`
	Contents `yaml:",inline"`
}

// Contents tells the files at a path from others. It is zero for none.
type Contents struct {
	ID    string `json:"id,omitempty" yaml:"id,omitempty"`
	Files int64  `json:"files,omitempty" yaml:"files,omitempty"`
	Size  int64  `json:"size_bytes,omitempty" yaml:"size,omitempty"`
}

// Measuring works out Contents. Their id is the SHA-256 of, for each file in order,
//
//	bytes path below the folder, empty for a file on its own | uint size | bytes ETag
type Measuring struct {
	sum   hash.Hash
	total Contents
}

// Add counts a file.
func (t *Measuring) Add(below string, size int64, etag string) {
	if t.sum == nil {
		t.sum = sha256.New()
	}
	var w codec.Writer
	w.Text(below)
	w.Uint(size)
	w.Text(etag)
	t.sum.Write(w)
	t.total.Files, t.total.Size = t.total.Files+1, t.total.Size+size
}

// Contents returns those so far.
func (t *Measuring) Contents() Contents {
	if t.sum != nil {
		t.total.ID = hex.EncodeToString(t.sum.Sum(nil))
	}
	return t.total
}

// StepState is a recorded step, and how it stands at a ref. Varve's own.
type StepState struct {
	Path           string   `json:"path" doc:"Its first output."`
	Stale          bool     `json:"stale"`
	Reasons        []string `json:"reasons,omitempty"`
	Missing        []string `json:"missing,omitempty" doc:"Its inputs that are gone, and that no step makes."`
	Needs          []string `json:"needs,omitempty" doc:"The steps whose outputs it reads, which come earlier."`
	Author         string   `json:"author,omitempty" doc:"Who has written it, if the seal proves that."`
	Yours          bool     `json:"yours,omitempty" doc:"That is the caller, and it has no foreign scripts."`
	ForeignScripts []string `json:"foreign_scripts,omitempty" doc:"Those that someone other than the caller has changed since its author ran them."`
	Withheld       bool     `json:"withheld,omitempty" doc:"It names something that the caller may not read, so its step has only its name."`
	Step           Step     `json:"step"`
}

// Steps is some of those.
type Steps struct {
	Steps []StepState `json:"steps"`
}

// StepBase is what the steps of one commit start from. Varve's own.
type StepBase struct {
	Base        string `json:"base" doc:"The branch's head."`
	Uncommitted string `json:"uncommitted,omitempty" doc:"A draft with its uncommitted changes, if it has any."`
}

// StepRequest asks for the draft of a step: the server runs a query, and records a command that has run. Varve's own.
type StepRequest struct {
	Base  string   `json:"base"`
	After []string `json:"after,omitempty" doc:"Drafts on the base, whose changes the step sees."`
	Draft string   `json:"draft,omitempty" doc:"One with a command's outputs. Without it, only say whether the command must run."`
	Again bool     `json:"again,omitempty" doc:"Do it even if nothing has changed."`
	Own   bool     `json:"own,omitempty" doc:"The caller has written the step or vouches for it, and does not just repeat a record's."`
	Step  Step     `json:"step"`
	Force
}

// StepResult answers that.
type StepResult struct {
	Fresh    bool     `json:"fresh" doc:"Nothing has changed since it was last done."`
	Draft    string   `json:"draft,omitempty" doc:"It has the outputs, the record, and the inputs that differ from the base."`
	Step     Step     `json:"step" doc:"As it is recorded."`
	Inputs   []Input  `json:"inputs,omitempty" doc:"For a command that is yet to run, the versions that it is to read."`
	Warnings []string `json:"warnings,omitempty"`
	Taken    []string `json:"taken,omitempty" doc:"The inputs that differ from the base."`
}

// ReplayRequest asks for a recorded step to be done again on the inputs that it had. Varve's own.
type ReplayRequest struct {
	Path string `json:"path" doc:"Its first output."`
	Keep bool   `json:"keep,omitempty" doc:"Store what a query makes, as a commit that no ref leads to."`
}

// Replay answers that. The server runs only a query.
type Replay struct {
	Inputs []Input  `json:"inputs" doc:"Each with a commit that has it as it was read."`
	Made   Contents `json:"made,omitzero"`
	Draft  string   `json:"draft,omitempty"`
}

// Reproduced is what a step has made again from its recorded inputs. Varve's own.
type Reproduced struct {
	Path      string   `json:"path"`
	Same      bool     `json:"same"`
	Recorded  Contents `json:"recorded"`
	Made      Contents `json:"made"`
	IsMetrics bool     `json:"is_metrics,omitempty" doc:"It is the file of the metrics, which may well have timings."`
}

// Dataset is a file or a folder at a ref, or something outside. Varve's own.
type Dataset struct {
	Repository string `json:"repository,omitempty"`
	Ref        string `json:"ref,omitempty"`
	Path       string `json:"path,omitempty"`
	External   string `json:"external,omitempty"`
}

func (d Dataset) String() string {
	if d.Repository == "" {
		return d.External
	}
	return "varve://" + d.Repository + "/" + d.Ref + "/" + d.Path
}

// From returns its path if it is on another's ref, and else its whole name.
func (d Dataset) From(other Dataset) string {
	if d.Repository == other.Repository && d.Ref == other.Ref && d.Path != "" {
		return d.Path
	}
	return d.String()
}

// Edge says that one dataset comes from another. Varve's own.
type Edge struct {
	Source   Dataset `json:"source"`
	Target   Dataset `json:"target"`
	CommitID string  `json:"source_commit_id,omitempty" doc:"One that has the source as it was read."`
	How      string  `json:"how" enum:"run,derive,create-table,ingest,job,import,copy,move"`
	Recipe   string  `json:"recipe,omitempty"`
	Stale    bool    `json:"stale,omitempty" doc:"The target is out of date."`
	Earlier  bool    `json:"earlier,omitempty" doc:"Only an earlier version of the target comes from the source."`
	Depth    int     `json:"depth" doc:"From 1. An edge follows the one that has led to it."`
}

// Lineage is where data came from, and what depends on it. Varve's own.
type Lineage struct {
	Dataset
	Upstream   []Edge   `json:"upstream"`
	Downstream []Edge   `json:"downstream"`
	Hidden     int      `json:"hidden,omitempty" doc:"Of a list of dependents, how many the caller may not see."`
	Warnings   []string `json:"warnings,omitempty"`
}

// Copied says that a path on a branch has just been copied from another. Varve's own.
type Copied struct {
	Path  string  `json:"path"`
	From  Dataset `json:"from"`
	Moved bool    `json:"moved,omitempty"`
}

// MaxCopies is the most in one request.
const MaxCopies = 1000

// Copies is some of those.
type Copies struct {
	Copies []Copied `json:"copies" maxItems:"1000"`
	Force
}

// Measured is the parameters and metrics of a step at a commit. Varve's own.
type Measured struct {
	CommitID string            `json:"commit_id"`
	Path     string            `json:"path"`
	Time     time.Time         `json:"time"`
	User     string            `json:"user,omitempty"`
	Params   map[string]string `json:"params,omitempty"`
	Metrics  map[string]any    `json:"metrics,omitempty"`
}

// Metrics is some of those.
type Metrics struct {
	Runs    []Measured `json:"runs"`
	HasMore bool       `json:"has_more"`
}

// IsMetric reports whether a value is one that both JSON and a table's cell can hold.
func IsMetric(value any) bool {
	switch v := value.(type) {
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	case string, bool, int, int64, uint64:
		return true
	}
	return false
}

// Value is a parameter or a metric.
type Value struct{ Kind, Name, Text string }

// Values returns the parameters and then the metrics, by their names.
func (m Measured) Values() (all []Value) {
	for _, name := range slices.Sorted(maps.Keys(m.Params)) {
		all = append(all, Value{"param", name, m.Params[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(m.Metrics)) {
		text := fmt.Sprint(m.Metrics[name])
		if n, is := m.Metrics[name].(float64); is && n == math.Trunc(n) && math.Abs(n) < 1<<53 { // as JSON has no other whole numbers
			text = strconv.FormatFloat(n, 'f', 0, 64)
		}
		all = append(all, Value{"metric", name, text})
	}
	return all
}

// Number returns it as one, if it is.
func (v Value) Number() (float64, bool) {
	n, err := strconv.ParseFloat(v.Text, 64)
	return n, err == nil && IsMetric(n)
}
