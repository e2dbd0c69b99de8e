// Package pull keeps a repository's pull requests, with their approvals and comments.
package pull

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

// Status is where a pull request stands.
type Status string

// The statuses.
const (
	IsOpen   Status = "open"
	IsClosed Status = "closed"
	IsMerged Status = "merged"
)

// Pull asks that one branch be merged into another. Its key ends with its number (8 bytes, inverted), and its row is
//
//	bytes title | bytes description | bytes author | bytes source | bytes destination | bytes status
//	| bytes head | bytes commit made | time created | time closed | uint comments | uint count
//	| of each approval: bytes user | bytes commit | time
//
// and if its source is of another repository, then
//
//	bytes name of that | its token
//
// The row whose key has no number is that of the last one, as an int.
type Pull struct {
	Number                                   int64
	Title, Description, Author, Source, Dest string
	Status                                   Status
	// Head is the source's commit: now, or when it was closed or merged. It is empty if that branch is gone.
	// While one from another repository is open, it is the commit that was last offered.
	Head string
	// Made is the commit that merged it.
	Made            string
	Created, Closed time.Time
	Comments        int64
	Approvals       []Approval

	// From is the repository that has Source, unless it is this one, and FromToken that repository's.
	From      string
	FromToken digest.Token

	// Needs is how many approvals the destination asks for now.
	Needs int64
}

// Approval is a user's consent to one commit of the source. It is void for any other.
type Approval struct {
	User, Commit string
	Time         time.Time
}

// ID is its number, as users name it.
func (p *Pull) ID() string { return strconv.FormatInt(p.Number, 10) }

// SourceRef names its source as the destination's repository would.
func (p *Pull) SourceRef() string {
	if p.From == "" {
		return p.Source
	}
	return p.From + ":" + p.Source
}

func keyOf(r *repo.Repo, number int64) []byte {
	return r.Key(keyspace.Pulls, keyspace.Ordered(^number))
}

func (p *Pull) texts() []*string {
	return []*string{&p.Title, &p.Description, &p.Author, &p.Source, &p.Dest, (*string)(&p.Status), &p.Head, &p.Made}
}

func (p *Pull) put(tx *kv.Txn, r *repo.Repo) {
	var w codec.Writer
	for _, text := range p.texts() {
		w.Text(*text)
	}
	w.Time(p.Created)
	w.Time(p.Closed)
	w.Uint(p.Comments)
	w.Uint(int64(len(p.Approvals)))
	for _, a := range p.Approvals {
		w.Text(a.User)
		w.Text(a.Commit)
		w.Time(a.Time)
	}
	if p.From != "" {
		w.Text(p.From)
		w.Token(p.FromToken)
	}
	tx.Put(keyOf(r, p.Number), w)
}

func decode(number int64, row []byte) (*Pull, error) {
	r, p := codec.NewReader(row), &Pull{Number: number}
	for _, text := range p.texts() {
		*text = r.Text()
	}
	p.Created, p.Closed, p.Comments = r.Time(), r.Time(), r.Uint()
	for range r.Count() {
		p.Approvals = append(p.Approvals, Approval{r.Text(), r.Text(), r.Time()})
	}
	if r.More() {
		if p.From, p.FromToken = r.Text(), r.Token(); p.From == "" {
			r.Fail("its source's repository has no name")
		}
	}
	return p, r.Done("the row of pull request " + p.ID())
}

// numberOf returns 0, which none has, for what is no number.
func numberOf(id string) int64 {
	n, _ := strconv.ParseUint(id, 10, 62)
	return int64(n)
}

func read(ctx context.Context, get func(context.Context, []byte) ([]byte, error), r *repo.Repo, id string) (*Pull, error) {
	row, err := get(ctx, keyOf(r, numberOf(id)))
	if row == nil {
		return nil, cmp.Or(err, fault.New(fault.NotFound, "pull request not found: %.40s", id))
	}
	return decode(numberOf(id), row)
}

// refresh fills in what is as it is now.
func (p *Pull) refresh(ctx context.Context, r *repo.Repo) error {
	if p.Status != IsOpen {
		return nil
	}
	p.Needs = cmp.Or(r.Protection.Of(p.Dest), &repo.Rule{}).Approvals
	if p.From != "" {
		return nil
	}
	source, err := r.Branch(ctx, p.Source)
	if p.Head = source.Commit.String(); fault.KindOf(err) == fault.NotFound {
		p.Head, err = "", nil
	}
	return err
}

// Get returns a pull request.
func Get(ctx context.Context, r *repo.Repo, id string) (*Pull, error) {
	p, err := read(ctx, r.Rows().Get, r, id)
	if err != nil {
		return nil, err
	}
	return p, p.refresh(ctx, r)
}

// Query selects a page of them. Status counts if it is set, and Prefix is that of their ids.
type Query struct {
	Status        Status
	Prefix, After string
	Limit         int
}

// List returns pull requests, the newest first, and whether more follow.
func List(ctx context.Context, r *repo.Repo, q Query) (found []*Pull, more bool, _ error) {
	prefix := r.Key(keyspace.Pulls)
	keys := kv.Range{Lo: r.Key(keyspace.Pulls, []byte{0}), Hi: kv.Prefix(prefix).Hi}
	if q.After != "" {
		keys.Lo = append(keyOf(r, numberOf(q.After)), 0)
	}
	err := loop.Over(r.Rows().Scan(ctx, keys), func(row kv.Pair) error {
		var number [8]byte
		copy(number[:], row.Key[len(prefix):])
		p, err := decode(^int64(binary.BigEndian.Uint64(number[:])), row.Value)
		if err != nil || q.Status != "" && q.Status != p.Status || !strings.HasPrefix(p.ID(), q.Prefix) {
			return err
		}
		if more = len(found) == q.Limit; more {
			return loop.ErrEnough
		}
		found = append(found, p)
		return nil
	})
	for i := 0; i < len(found) && err == nil; i++ {
		err = found[i].refresh(ctx, r)
	}
	return found, more, err
}

// MustBeOpen returns an error unless it is.
func (p *Pull) MustBeOpen() error {
	if p.Status != IsOpen {
		return fault.New(fault.Invalid, "pull request %s is %s, not open", p.ID(), p.Status)
	}
	return nil
}

// Meets returns why a rule, which may be nil, does not let it be merged at a commit of its source.
func (p *Pull) Meets(rule *repo.Rule, commit string) error {
	valid := slices.DeleteFunc(slices.Clone(p.Approvals), func(a Approval) bool { return a.Commit != commit })
	if rule == nil || int64(len(valid)) >= rule.Approvals {
		return nil
	}
	var void string
	if n := len(p.Approvals) - len(valid); n > 0 {
		void = fmt.Sprintf("; %d more became void when %s moved", n, p.Source)
	}
	return fault.New(fault.Precondition, "pull request %s has %d of the %d approvals that %s needs%s", p.ID(), len(valid), rule.Approvals, p.Dest, void)
}
