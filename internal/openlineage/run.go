package openlineage

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/wire"
)

// Run is what the events of one have said so far. Any of them may add datasets, and the last need not repeat them.
//
//	key: day (4 bytes) | SHA-256 of the user, a zero byte and the run's id
//	row: this, as JSON
type Run struct {
	// Step has no outputs. Its inputs are at the versions that they had when they were first named.
	Step    wire.Step `json:"step"`
	Inputs  []string  `json:"inputs"` // the names of those
	Outputs []Output  `json:"outputs"`
}

// Output is one of a Run.
type Output struct {
	Name    string         `json:"name"`
	Places  []wire.Dataset `json:"places,omitempty"`
	Metrics map[string]any `json:"metrics,omitempty"`
}

// keptDays is how long after its last event a run that has not ended is remembered, and maxRun the most bytes of one.
const keptDays, maxRun = 14, 4 << 20

func dayKey(day int64, rest ...[]byte) []byte {
	return keyspace.Events.Key(append([][]byte{binary.BigEndian.AppendUint32(nil, uint32(day))}, rest...)...)
}

// Runs is those that have not ended.
type Runs struct{ DB kv.Store }

// Take adds a user's event to its run. version returns an input as it is now. If the run is complete it is given to
// record, and forgotten only if that succeeds, so that the event may be sent again.
func (r Runs) Take(ctx context.Context, user string, e *Event, version func(Dataset) (wire.Input, error), record func(*Run) error) error {
	id, today := digest.Of([]byte(user+"\x00"+e.Run.ID)), time.Now().Unix()/(24*60*60)
	var keys [][]byte
	for day := today - keptDays; day <= today+1; day++ { // another server's clock may be ahead
		keys = append(keys, dayKey(day, id[:]))
	}
	versions := map[string]wire.Input{}
	var run *Run
	update := func(ended bool) error {
		return kv.Update(ctx, r.DB, func(tx *kv.Txn) error {
			rows, err := tx.GetMany(ctx, keys)
			run = &Run{}
			for i, row := range rows {
				if row != nil && json.Unmarshal(row, run) != nil {
					run = &Run{} // or it could never end
				}
				if row != nil && (ended || i != keptDays) {
					tx.Delete(keys[i])
				}
			}
			if ended || err != nil {
				return err
			}
			if err := run.add(e, versions, version); err != nil || e.Run.ID == "" {
				return err
			}
			row, _ := json.Marshal(run) // it came from JSON
			if tx.Put(keys[keptDays], row); len(row) > maxRun {
				return fault.New(fault.TooLarge, "the events of a run may have %d MiB of names and parameters", maxRun>>20)
			}
			return dropOld(ctx, tx, dayKey(today-keptDays))
		})
	}
	if e.Completes() || !e.Ends() {
		if err := update(false); err != nil || !e.Ends() {
			return err
		} else if err := record(run); err != nil {
			return err
		}
	}
	return update(true)
}

func dropOld(ctx context.Context, tx *kv.Txn, first []byte) error {
	old := kv.Range{Lo: keyspace.Events.Key(), Hi: first}
	return loop.Over(tx.Unchecked().Scan(ctx, old), func(row kv.Pair) error {
		if bytes.Compare(row.Key, first) < 0 {
			tx.Batch.Clears = append(tx.Batch.Clears, old)
		}
		return loop.ErrEnough
	})
}

// add asks for no input's version twice.
func (r *Run) add(e *Event, known map[string]wire.Input, version func(Dataset) (wire.Input, error)) error {
	e.describe(&r.Step)
	for _, d := range e.Inputs {
		name := d.Outside()
		if slices.Contains(r.Inputs, name) {
			continue
		}
		if _, is := known[name]; !is {
			in, err := version(d)
			if err != nil {
				return err
			}
			known[name] = in
		}
		r.Inputs, r.Step.Inputs = append(r.Inputs, name), append(r.Step.Inputs, known[name])
	}
	for _, d := range e.Outputs {
		at := slices.IndexFunc(r.Outputs, func(out Output) bool { return out.Name == d.Outside() })
		if at < 0 {
			at, r.Outputs = len(r.Outputs), append(r.Outputs, Output{Name: d.Outside()})
		}
		if places := d.Places(); places != nil {
			r.Outputs[at].Places = places
		}
		if metrics := d.metrics(); metrics != nil {
			r.Outputs[at].Metrics = metrics
		}
	}
	if len(r.Inputs)+len(r.Outputs) > maxDatasets {
		return errTooMany
	}
	return nil
}
