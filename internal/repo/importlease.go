package repo

import (
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// An import's progress row is its lease. Until it ends it has two more rows, from
// which another server starts it over. A server that only seemed dead may go on
// beside that one, as the outcome row lets just one of them commit.
//
//	running: uint times that it has been taken over
//	order:   bytes repository | token of the repository | bytes branch
//	         | list of (bytes source | bytes destination | bool folder)
//	         | bytes committer | bytes message | map metadata | time | bool allow empty | bytes caller
const (
	// importSilence is how long without a report means that an import's server is gone.
	importSilence = 30 * time.Second
	// importAbandoned is the silence after which an import fails, as nobody expects its commit.
	importAbandoned = time.Hour
	// maxTakeovers keeps an import that kills its server from killing them for ever.
	maxTakeovers = 3
)

var errInterrupted = fault.New(fault.Conflict, "the server stopped before the import was done, and nothing was committed; run it again")

func orderKey(id digest.Token) []byte   { return keyspace.Imports.Key(id[:], []byte{2}) }
func runningKey(id digest.Token) []byte { return keyspace.Imports.Key([]byte{0xff}, id[:]) }

func runningRow(takeovers int64) (w codec.Writer) {
	w.Uint(takeovers)
	return w
}

func decodeRunning(id digest.Token, row []byte) (takeovers int64, _ error) {
	rd := codec.NewReader(row)
	takeovers = rd.Uint()
	return takeovers, rd.Done("the count of takeovers of import " + id.String())
}

func (t *importTask) order() (w codec.Writer) {
	w.Text(t.r.Name)
	w.Token(t.r.id)
	w.Text(t.Branch)
	w.Uint(int64(len(t.Paths)))
	for _, p := range t.Paths {
		w.Text(p.Source)
		w.Text(p.Dest)
		w.Bool(p.Folder)
	}
	w.Text(t.Note.Committer)
	w.Text(t.Note.Message)
	w.Map(t.Note.Metadata)
	w.Time(t.Note.Time)
	w.Bool(t.Note.AllowEmpty)
	w.Bytes(t.Caller)
	return w
}

func (c *Catalog) readOrder(ctx context.Context, id digest.Token) (*importTask, error) {
	row, err := c.db.Get(ctx, orderKey(id))
	if err != nil {
		return nil, err
	}
	rd, t := codec.NewReader(row), &importTask{id: id}
	name, repoID := rd.Text(), rd.Token()
	t.Branch = rd.Text()
	for range rd.Count() {
		t.Paths = append(t.Paths, ImportPath{Source: rd.Text(), Dest: rd.Text(), Folder: rd.Bool()})
	}
	t.Note = Note{Committer: rd.Text(), Message: rd.Text(), Metadata: rd.Map(), Time: rd.Time(), AllowEmpty: rd.Bool()}
	t.Caller = rd.Bytes()
	if err := rd.Done("the order of import " + id.String()); err != nil {
		return nil, err
	}
	if t.r, err = c.Open(ctx, name); err == nil && t.r.id != repoID {
		err = ErrRepoNotFound // another has its name now
	}
	return t, err
}

// ImportGuard sets the checks of an import that is taken over, from its Caller,
// and returns the context that has it audited.
type ImportGuard func(context.Context, *Repo, *Import) (context.Context, error)

// TakeOverImports starts again, on this server, the imports whose server is gone,
// and ends those that can no longer be run.
func (c *Catalog) TakeOverImports(ctx context.Context, guard ImportGuard) (failures error) {
	prefix := keyspace.Imports.Key([]byte{0xff})
	var running []digest.Token
	for row, err := range c.db.Scan(ctx, kv.Prefix(prefix)) {
		if err != nil {
			return err
		}
		running = append(running, codec.NewReader(row.Key[len(prefix):]).Token())
	}
	for _, id := range running {
		err := c.takeOver(ctx, id, guard)
		if kind := fault.KindOf(err); errors.Is(err, errInterrupted) || kind == fault.NotFound || kind == fault.Denied || kind == fault.Damaged {
			err = c.failImport(ctx, id, err.Error())
		}
		if !errors.Is(err, errImportEnded) && !errors.Is(err, kv.ErrConflict) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (c *Catalog) takeOver(ctx context.Context, id digest.Token, guard ImportGuard) error {
	rows, err := c.db.GetMany(ctx, [][]byte{progressKey(id), runningKey(id)})
	if err != nil || rows[1] == nil {
		return err
	}
	takeovers, err := decodeRunning(id, rows[1])
	if err != nil {
		return err
	}
	_, _, progress, err := decodeProgress(id, rows[0])
	silence := time.Since(progress.Updated)
	switch {
	case err != nil || silence <= importSilence:
		return err
	case silence > importAbandoned || takeovers >= maxTakeovers:
		return errInterrupted
	}
	t, err := c.readOrder(ctx, id)
	if err != nil {
		return err
	}
	if ctx, err = guard(ctx, t.r, &t.Import); err != nil {
		return err
	}
	var claim kv.Batch
	claim.Check(progressKey(id), rows[0])
	claim.Check(runningKey(id), rows[1])
	claim.Put(runningKey(id), runningRow(takeovers+1))
	return t.start(ctx, &claim)
}
