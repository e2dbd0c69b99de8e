package workcopy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

// Trial is commands at work in a copy. It gives each just the files that it is to read, and nothing at the paths that it is to
// write. Until Keep, all of that can be undone. Its paths are the copy's, without a slash at the end. It is safe for concurrent use.
type Trial struct {
	c     *Copy
	mu    sync.Mutex
	idle  *sync.Cond
	inUse []string // the inputs of the commands that run
	slots []*slot
	// now has the files as they should be at the moment, and kept as they will be after Keep.
	now, kept index
}

// Try starts one, which must end with Keep or Undo.
func (c *Copy) Try() (*Trial, error) {
	if err := cmp.Or(c.why, c.Unsettled()); err != nil {
		return nil, err
	}
	t := &Trial{c: c, now: c.index, kept: c.index}
	t.now.entries, t.kept.entries, t.idle, c.trying = slices.Clone(c.index.entries), slices.Clone(c.index.entries), sync.NewCond(&t.mu), true
	return t, nil
}

// TryOn is Try in a folder that is no working copy. Its drafts are on a pin's commit.
func (c *Copy) TryOn(p Pin) (_ *Trial, err error) {
	if c.index.pin = p; c.why == nil {
		c.index.traits, c.why = c.probe()
	}
	return c.Try()
}

// Take stores some of the user's changes as a draft, and counts them as committed from Keep on.
func (t *Trial) Take(ctx context.Context, changes []Change) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id, sent, err := t.c.send(ctx, changes, false)
	if err == nil {
		t.now.apply(changes, sent)
		t.kept.apply(changes, sent)
	}
	return id, err
}

// Loan is a file or a folder as a commit has it.
type Loan struct {
	Path string
	// From has the commit, and the part of it.
	From Pin
}

// list returns the entries of a loan.
func (t *Trial) list(ctx context.Context, l Loan) (entries []entry, from client.URI, err error) {
	if from, err = t.c.source(ctx, l.From); err != nil {
		return nil, from, err
	}
	from.Path = t.now.pin.Path
	files, err := t.c.Client.Files(ctx, from.WithPath(from.Path+l.Path), "", false)
	for _, f := range files {
		if l.From.includes(strings.TrimPrefix(f.Path, l.From.Path)) {
			entries = append(entries, entryOf(f, from.Path))
		}
	}
	return entries, from, err
}

func alike(a, b []entry) bool {
	return slices.EqualFunc(a, b, func(a, b entry) bool { return a.path == b.path && !a.skipped && a.sameAs(&b) })
}

// HasPart reports whether the copy has taken some of what a commit has at a path, and not all.
func (t *Trial) HasPart(ctx context.Context, commit, path string) (bool, error) {
	pin, own := t.now.pin, t.now.under(path)
	if len(own) == 0 || pin.Sample == "" && pin.Include == nil {
		return false, nil
	}
	all, _, err := t.list(ctx, Loan{path, Pin{Repository: pin.Repository, Commit: commit}})
	return !alike(own, all), err
}

// Run runs a command. It fails if that changes or removes a file that it was to read.
func (t *Trial) Run(ctx context.Context, inputs []Loan, outputs []wire.Output, command func() error) error {
	err := t.prepare(ctx, inputs, outputs)
	if err != nil {
		return err
	}
	err = command()
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.idle.Broadcast()
	for _, l := range inputs {
		at := slices.Index(t.inUse, l.Path)
		if t.inUse = slices.Delete(t.inUse, at, at+1); err != nil {
			continue
		}
		var s Status
		s, err = t.c.statusAt(ctx, l.Path, t.now.under(l.Path), true)
		if at := slices.IndexFunc(s.Changes, func(c Change) bool { return c.Type != client.Added }); at >= 0 {
			err = fmt.Errorf("the input %s was %s while the command ran", s.Changes[at].Path, s.Changes[at].Type)
		}
	}
	return err
}

// Lend is Run without a command.
func (t *Trial) Lend(ctx context.Context, l Loan) error {
	return t.Run(ctx, []Loan{l}, nil, func() error { return nil })
}

func (t *Trial) prepare(ctx context.Context, inputs []Loan, outputs []wire.Output) (err error) {
	wanted, from := make([][]entry, len(inputs)), make([]client.URI, len(inputs))
	for i, l := range inputs {
		if err = CheckPath(l.Path); err == nil {
			wanted[i], from[i], err = t.list(ctx, l)
		}
		if err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := 0; i < len(inputs); i++ {
		path := inputs[i].Path
		s, err := t.c.statusAt(ctx, path, t.now.under(path), true)
		switch {
		case err != nil:
		case len(s.Changes) == 0 && alike(t.now.under(path), wanted[i]):
		case slices.ContainsFunc(t.inUse, func(used string) bool { return wire.Overlap(used, path) }):
			t.idle.Wait()
			i = -1 // another may have lent something meanwhile
		default:
			err = t.lend(ctx, path, from[i], wanted[i])
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	for _, out := range outputs {
		if err := t.vacate(ctx, out); err != nil {
			return err
		}
	}
	for _, l := range inputs {
		t.inUse = append(t.inUse, l.Path)
	}
	return nil
}

func (t *Trial) setAside(s *slot) error {
	t.slots = append(t.slots, s)
	t.now.replace(s.Path, nil)
	return t.c.setAside(s, len(t.slots))
}

func (t *Trial) lend(ctx context.Context, path string, from client.URI, entries []entry) error {
	p, names := t.c.newPassage(Refuse), &namer{traits: t.now.traits, taken: map[string]string{}}
	entries, p.from = slices.Clone(entries), from
	for i := range entries {
		if err := names.check(&entries[i]); err != nil {
			return fmt.Errorf("the input %s cannot be a file: %w", entries[i].path, err)
		}
		p.steps = append(p.steps, &step{path: entries[i].path, now: &entries[i]})
	}
	if err := t.setAside(&slot{Path: path, lent: true, loan: entries}); err != nil {
		return err
	}
	err := p.fetch(ctx, p.steps)
	if t.now.replace(path, entries); err == nil && p.outcome.Skipped != nil {
		err = fmt.Errorf("the input %s cannot be read: %s", p.outcome.Skipped[0].Path, p.outcome.Skipped[0].Reason)
	}
	return err
}

func (t *Trial) vacate(ctx context.Context, out wire.Output) error {
	path := strings.TrimSuffix(out.Path, "/")
	if err := CheckPath(path); err != nil {
		return err
	}
	s, err := t.c.statusAt(ctx, path, t.now.under(path), false)
	if err == nil {
		err = t.setAside(&slot{Path: path, dirty: s.Odd != nil || slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Type != client.Removed })})
	}
	if err == nil && out.Prepared {
		err = t.c.root.Mkdir(path, 0o777)
	}
	return err
}

// Keep makes the outputs the copy's own, once they are in a commit, and brings it to that. It saves the uncommitted work that they have replaced.
func (t *Trial) Keep(ctx context.Context, commit string) (_ Outcome, err error) {
	c := t.c
	for _, s := range slices.Backward(t.slots) {
		if s.lent && err == nil {
			err = c.takeBack(ctx, s)
		}
	}
	for _, s := range t.slots {
		if s.dirty && err == nil {
			err = c.save(s.was(), s.Path)
		}
	}
	const trash = tempFolder + "/aside"
	if t.slots != nil && err == nil {
		err = cmp.Or(c.root.RemoveAll(trash), c.root.Rename(asideFolder, trash))
	}
	if t.slots = nil; err != nil {
		return Outcome{}, err
	}
	to := t.kept.pin
	c.index, c.trying, to.Commit = t.kept, false, commit
	return c.Bring(ctx, to, Refuse)
}

// Undo puts all back as it was. With save, it saves the outputs too.
func (t *Trial) Undo(ctx context.Context, save bool) (err error) {
	for _, s := range slices.Backward(t.slots) {
		if s.lent {
			err = t.c.takeBack(ctx, s)
		} else {
			err = t.c.putBack(s, save)
		}
		if err != nil {
			return err
		}
	}
	t.slots, t.c.trying = nil, false
	return t.c.root.RemoveAll(asideFolder)
}
