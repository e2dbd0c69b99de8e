// Package delta reads the logs of Delta tables, and merges two that have parted. It follows
// Delta Lake's PROTOCOL.md. All but Choose runs in a worker process.
package delta

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/table/sheet"
)

// LogFolder is where a table has its log.
const LogFolder = "_delta_log/"

// Log is the files that give a table's newest version: a checkpoint's, if it has one, and
// then the commits after that.
type Log struct {
	// Name is what messages call it.
	Name    string
	Version int64 // -1 if there is none
	Files   []LogFile
}

// LogFile is one of a Log. Local is the path of its copy.
type LogFile struct{ Name, Local string }

// CommitName returns that of a version's file.
func CommitName(version int64) string { return fmt.Sprintf("%020d.json", version) }

var logName = regexp.MustCompile(`^(\d{20})\.(?:json|(checkpoint)(?:\.\d{10}\.(\d{10}))?\.parquet)$`)

// Choose returns the Log that the names in a LogFolder make, in their order.
func Choose(name string, names []string) (Log, error) {
	l := Log{Name: name, Version: -1}
	parts, commits := map[[2]string][]LogFile{}, map[int64]bool{}
	newest := int64(-1)
	for _, name := range names {
		m := logName.FindStringSubmatch(name)
		if m == nil {
			continue
		}
		version, _ := strconv.ParseInt(m[1], 10, 64)
		if newest = max(newest, version); m[2] == "" {
			commits[version] = true
			continue
		}
		of := [2]string{m[1], m[3]}
		want, _ := strconv.Atoi(cmp.Or(m[3], "1"))
		if parts[of] = append(parts[of], LogFile{Name: name}); len(parts[of]) == want {
			l.Version, l.Files = version, parts[of]
		}
	}
	for l.Version < newest {
		if l.Version++; !commits[l.Version] {
			return l, sheet.Bad("its log in %s lacks version %d, and has no checkpoint of the classic kind after that", name, l.Version)
		}
		l.Files = append(l.Files, LogFile{Name: CommitName(l.Version)})
	}
	return l, nil
}

// fields is an action as it is stored.
type fields map[string]json.RawMessage

// dataFile is an add or a remove.
type dataFile struct {
	Path            string
	PartitionValues map[string]*string
	DeletionVector  *struct{}
	fields          fields
}

func (f *dataFile) UnmarshalJSON(data []byte) error {
	type plain dataFile
	return cmp.Or(json.Unmarshal(data, (*plain)(f)), json.Unmarshal(data, &f.fields))
}

type protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

type metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           json.RawMessage   `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      int64             `json:"createdTime,omitempty"`
}

type txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitempty"`
}

type action struct {
	Add, Remove *dataFile
	Protocol    *protocol
	MetaData    *metadata
	Txn         *txn
}

// state is a table at one version.
type state struct {
	Log
	protocol
	meta    metadata
	files   map[string]*dataFile // by path as it is written
	removed map[string]bool
	txns    map[string]txn
}

func (l Log) read() (*state, error) {
	s := &state{Log: l, files: map[string]*dataFile{}, removed: map[string]bool{}, txns: map[string]txn{}}
	for _, f := range l.Files {
		each := eachLine
		if logName.FindStringSubmatch(f.Name)[2] != "" {
			each = eachCheckpointRow
		}
		var adds []*dataFile // which count after the removes of their commit
		err := each(f.Local, func(line []byte) error {
			var a action
			if err := json.Unmarshal(line, &a); err != nil {
				return sheet.Bad("it is damaged: %w", err)
			}
			if s.apply(a); a.Add != nil {
				adds = append(adds, a.Add)
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s%s in %s: %w", LogFolder, f.Name, l.Name, err)
		}
		for _, add := range adds {
			s.files[add.Path] = add
			delete(s.removed, add.Path)
		}
	}
	if l.Version >= 0 && (s.MinReaderVersion == 0 || s.meta.SchemaString == "") {
		return nil, sheet.Bad("its log in %s has no protocol or no schema", l.Name)
	}
	return s, nil
}

func (s *state) apply(a action) {
	switch {
	case a.Remove != nil:
		s.removed[a.Remove.Path] = true
		delete(s.files, a.Remove.Path)
	case a.Protocol != nil:
		s.protocol = *a.Protocol
	case a.MetaData != nil:
		s.meta = *a.MetaData
	case a.Txn != nil:
		s.txns[a.Txn.AppID] = *a.Txn
	}
}

func eachLine(path string, visit func([]byte) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // it was only read
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, sheet.MaxRow)
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) > 0 {
			if err := visit(lines.Bytes()); err != nil {
				return fmt.Errorf("line %d: %w", n, err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return sheet.Over("it has a line of more than %d MiB", sheet.MaxRow>>20)
	}
	return lines.Err()
}

// eachCheckpointRow gives each action as a commit would have it.
func eachCheckpointRow(path string, visit func([]byte) error) error {
	f, err := parquet.Open(path)
	if err != nil {
		return err
	}
	columns := f.Columns()
	return sheet.Each(f, func(row *sheet.Row) (err error) {
		for i := 0; err == nil && i < len(row.Cells); i++ {
			switch name := columns[i].Name; {
			case row.Cells[i] == nil:
			case name == "sidecar":
				err = sheet.Bad("it has sidecar files, which Varve does not read")
			case slices.Contains([]string{"add", "remove", "protocol", "metaData", "txn"}, name):
				err = visit(fmt.Appendf(nil, "{%q:%s}", name, f.Text(i, row.Cells[i])))
			}
		}
		return err
	})
}

// harmless has the features under which a table's rows are just those of its files, and a
// commit that only adds and removes whole files needs nothing more.
var harmless = []string{
	"appendOnly", "invariants", "checkConstraints", "changeDataFeed", "generatedColumns", "columnMapping",
	"timestampNtz", "vacuumProtocolCheck", "allowColumnDefaults", "variantType", "deletionVectors",
}

// mustUnderstand refuses a table that cannot be read, or for writing one that cannot be merged.
func (s *state) mustUnderstand(writing bool) error {
	features := s.ReaderFeatures
	if writing {
		features = slices.Concat(features, s.WriterFeatures)
	}
	if s.MinReaderVersion > 3 || writing && s.MinWriterVersion > 7 {
		return sheet.Bad("in %s it needs reader version %d and writer version %d, and Varve knows up to 3 and 7", s.Name, s.MinReaderVersion, s.MinWriterVersion)
	}
	if writing && strings.Contains(s.meta.SchemaString, `"delta.identity.`) {
		return sheet.Bad("in %s it has an identity column, to which both sides may have given the same values", s.Name)
	}
	for _, feature := range features {
		if !slices.Contains(harmless, feature) && feature != "identityColumns" {
			return sheet.Bad("in %s it has the table feature %.80s, which Varve does not understand", s.Name, feature)
		}
	}
	for _, f := range s.files {
		if f.DeletionVector != nil {
			return sheet.Bad("in %s it has deletion vectors, which Varve does not understand; REORG TABLE … APPLY (PURGE) removes them", s.Name)
		}
	}
	return nil
}
