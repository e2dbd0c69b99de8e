package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
)

// arguments is those of a procedure, which are written as on Dolt's command line.
type arguments struct {
	flags map[string][]string // by long name
	words []string
}

func (a arguments) has(flag string) bool { return a.flags[flag] != nil }

func (a arguments) value(flag string) string {
	if values := a.flags[flag]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (a arguments) word(i int) string {
	if i < len(a.words) {
		return a.words[i]
	}
	return ""
}

type procedure struct {
	// flags has each as "long" or "s:long", with = after it if it takes a value.
	flags    string
	min, max int // words
	usage    string
	run      func(*run, context.Context, *place, arguments) error
}

const deciding = " ours theirs resolve="

var procedures = map[string]procedure{
	"add":         {"A:all f:force", 0, 1000, "table", func(r *run, _ context.Context, _ *place, _ arguments) error { return r.fine() }},
	"commit":      {"m:message= a:all A:ALL allow-empty skip-empty author= f:force", 0, 0, "'-m', message", (*run).commitBranch},
	"branch":      {"d:delete D:DELETE c:copy f:force", 1, 2, "name [, from]; or '-d', name", (*run).branch},
	"checkout":    {"b:new= f:force", 0, 1, "branch; or '-b', name [, from]; or table", (*run).checkout},
	"merge":       {"m:message= squash no-ff no-edit commit" + deciding, 1, 1, "source [, '-m', message] [, '--squash'] [, '--ours' | '--theirs'] [, '--resolve', 'ID=source|dest']", (*run).merge},
	"tag":         {"d:delete m:message=", 1, 2, "name [, ref]; or '-d', name", (*run).tag},
	"revert":      {"m:mainline=" + deciding, 1, 1000, "commit", func(r *run, ctx context.Context, p *place, a arguments) error { return r.pick(ctx, p, a, true) }},
	"cherry_pick": {"m:mainline=" + deciding, 1, 1, "commit", func(r *run, ctx context.Context, p *place, a arguments) error { return r.pick(ctx, p, a, false) }},
	"reset":       {"hard soft", 0, 1, "'--hard' [, ref]", (*run).reset},
}

func (p procedure) parse(given []string) (a arguments, _ error) {
	a.flags = map[string][]string{}
	for len(given) > 0 {
		arg := given[0]
		if given = given[1:]; len(arg) < 2 || arg[0] != '-' {
			a.words = append(a.words, arg)
			continue
		}
		names := strings.Split(arg[1:], "")
		if name, value, joined := strings.Cut(arg[2:], "="); arg[1] == '-' {
			if names = []string{name}; joined {
				given = append([]string{value}, given...)
			}
		}
		for _, name := range names {
			specs := strings.Fields(p.flags)
			at := slices.IndexFunc(specs, func(spec string) bool {
				return slices.Contains(strings.Split(strings.TrimSuffix(spec, "="), ":"), name)
			})
			if at < 0 {
				return a, invalid("there is no flag %.40s", arg)
			}
			long, takes := strings.CutSuffix(specs[at][strings.Index(specs[at], ":")+1:], "=")
			value := ""
			if takes && len(given) == 0 {
				return a, invalid("%s needs a value", arg)
			} else if takes {
				value, given = given[0], given[1:]
			}
			a.flags[long] = append(a.flags[long], value)
		}
	}
	if len(a.words) < p.min || len(a.words) > p.max {
		return a, invalid("it has %d arguments beside its flags", len(a.words))
	}
	return a, nil
}

// call runs a procedure. An open transaction is committed first, as it works on what the branch has.
func (r *run) call(ctx context.Context, in *parse.Reader) error {
	written := in.Name()
	var args []tokens
	if len(in.Rest) > 0 {
		args = in.Group().Split()
	}
	if err := in.End(); err != nil {
		return err
	}
	name := strings.ToLower(written.Text)
	bare := strings.TrimPrefix(strings.TrimPrefix(name, "dolt_"), "varve_")
	p, known := procedures[bare]
	if !known || bare == name {
		return r.s.Blame(written, invalid("there is no procedure %.80s; there are varve_ and dolt_ with add, branch, checkout, cherry_pick, commit, merge, reset, revert and tag", written.Text))
	}
	var given []string
	for _, arg := range args {
		value, err := r.valueOf(ctx, arg)
		if err != nil || value.Is("NULL") {
			return cmp.Or(err, r.s.Blame(arg.At(0), invalid("this argument is null")))
		}
		given = append(given, value.Text)
	}
	a, err := p.parse(given)
	if err != nil {
		return fmt.Errorf("%w; write it as %s(%s)", err, name, p.usage)
	}
	if _, err := r.grant(ctx, r.state.Repo); err != nil {
		return err
	}
	if err := r.commit(ctx, false); err != nil {
		return err
	}
	r.begin(false)
	defer r.rollback()
	here, err := r.here(ctx)
	if bare == "checkout" && fault.KindOf(err) == fault.NotFound { // its branch has gone
		here, err = r.place(ctx, r.state.Repo, r.grants[r.state.Repo].Repo.DefaultBranch)
	}
	if err != nil {
		return err
	}
	return p.run(r, ctx, here, a)
}

// valueOf evaluates an expression outside a statement that reads tables.
func (r *run) valueOf(ctx context.Context, expression tokens) (value token, err error) {
	if len(expression) == 1 && (expression[0].IsLiteral() || expression[0].Is("NULL")) {
		return expression[0], nil
	}
	err = r.transact(ctx, false, func(ctx context.Context) (err error) {
		value, _, err = r.evaluate(ctx, expression)
		return err
	})
	return value, err
}

func (r *run) fine() error { return r.reply(columnsOf("status BIGINT"), []any{0}) }

func (r *run) fineUnless(err error) error {
	if err != nil {
		return err
	}
	return r.fine()
}

func (r *run) commitBranch(ctx context.Context, p *place, a arguments) error {
	note := repo.Note{Message: a.value("message"), AllowEmpty: a.has("allow-empty")}
	if note.Message == "" {
		return invalid("a commit needs a message: give '-m' and one")
	}
	if a.has("author") {
		note.Metadata = map[string]string{"author": a.value("author")}
	}
	c, err := p.grant.Commit(ctx, p.ref, note, nil)
	switch {
	case errors.Is(err, repo.ErrNoChanges) && a.has("skip-empty"):
		return r.reply(columnsOf("hash"))
	case errors.Is(err, repo.ErrNoChanges):
		return fmt.Errorf("nothing to commit: %w", err)
	case err != nil:
		return err
	}
	return r.reply(columnsOf("hash"), []any{c.ID})
}

func (r *run) branch(ctx context.Context, p *place, a arguments) (err error) {
	switch {
	case a.has("delete") || a.has("DELETE"):
		for i := 0; i < len(a.words) && err == nil; i++ {
			if a.words[i] == p.Base.Branch {
				err = invalid("%s is this connection's branch; check out another first", p.ref)
			} else if !a.has("DELETE") && !a.has("force") {
				err = r.mustBeMerged(ctx, p, a.words[i])
			}
			if err == nil {
				err = p.grant.DeleteBranch(ctx, a.words[i])
			}
		}
	case a.has("copy"):
		_, err = p.grant.CreateBranch(ctx, a.word(1), refName(p, a.word(0)), false)
	default:
		_, err = p.grant.CreateBranch(ctx, a.word(0), refName(p, cmp.Or(a.word(1), "HEAD")), false)
	}
	return r.fineUnless(err)
}

// mustBeMerged refuses a branch that has anything which a place lacks.
func (r *run) mustBeMerged(ctx context.Context, p *place, branch string) error {
	other, err := r.place(ctx, p.Repo.Name, branch)
	if err != nil {
		return err
	}
	bases, err := p.Repo.MergeBases(ctx, p.Base.Head, other.Base.Head)
	merged := len(bases) == 1 && bases[0].ID == other.Base.Head.ID
	err = cmp.Or(err, loop.Over(p.Repo.TreeOf(other.Base.Head).Changes(ctx, other.Tree(), ""), func(string) error { merged = false; return loop.ErrEnough }))
	if err == nil && !merged {
		err = invalid("%s has commits that %s lacks, or uncommitted changes; '-D' deletes it all the same", branch, p.ref)
	}
	return err
}

func (r *run) checkout(ctx context.Context, p *place, a arguments) error {
	to := cmp.Or(a.value("new"), a.word(0))
	if to == "" {
		return invalid("say which branch to check out")
	}
	if a.has("new") {
		if _, err := p.grant.CreateBranch(ctx, to, refName(p, cmp.Or(a.word(0), "HEAD")), false); err != nil {
			return err
		}
	}
	columns, shown := columnsOf("status BIGINT, message"), r.variables[databaseVariable]
	if to == "." {
		return invalid("to drop all uncommitted changes, call varve_reset('--hard')")
	}
	err := r.Use(ctx, r.caller, r.state.Repo+"/"+to)
	if err == nil {
		if !strings.Contains(shown.Text, "/") { // as in Dolt, the database keeps its name
			r.variables[databaseVariable] = shown
		}
		return r.reply(columns, []any{0, "Switched to branch '" + to + "'"})
	}
	spec, tableErr := p.Find(ctx, to)
	if tableErr != nil || !spec.IsWhole() || spec.Name != to {
		return err
	}
	paths := []string{spec.Path}
	if spec.Declaration != nil {
		paths = append(paths, spec.Declaration.File())
	}
	err = p.grant.Reset(ctx, p.ref, spec.Path+"/")
	for _, path := range paths {
		err = cmp.Or(err, p.grant.ResetPath(ctx, p.ref, path))
	}
	if err != nil {
		return err
	}
	return r.reply(columns, []any{0, "Dropped the uncommitted changes to " + spec.Name})
}

func (a arguments) resolution() (how repo.Resolution, _ error) {
	if how.Paths = map[string]repo.Side{}; a.has("ours") && a.has("theirs") {
		return how, invalid("give --ours or --theirs, not both")
	} else if a.has("ours") {
		how.Default = repo.DestSide
	} else if a.has("theirs") {
		how.Default = repo.SourceSide
	}
	for _, value := range a.flags["resolve"] {
		at := strings.LastIndex(value, "=")
		how.Paths[value[:max(at, 0)]] = repo.Side(value[at+1:])
	}
	return how, nil
}

// withAdvice says what can be done about conflicts.
func withAdvice(err error, source, dest string) error {
	stopped, is := errors.AsType[*repo.ConflictError](err)
	if !is {
		return err
	}
	first := ""
	for _, why := range stopped.Why {
		if inside, is := errors.AsType[*table.Conflicts](why); is && first == "" {
			first = fmt.Sprintf(" (the first is %s: %s)", inside.First[0].ID, inside.First[0].Reason)
		}
	}
	if source != "" {
		first += fmt.Sprintf("; conflicts(table, %s, %s) lists them", sqltext.Literal(source), sqltext.Literal(dest))
	}
	return fmt.Errorf("%w%s; nothing has changed, and '--ours', '--theirs' or '--resolve' decides them", err, first)
}

func (r *run) merge(ctx context.Context, p *place, a arguments) error {
	how, err := a.resolution()
	if err != nil {
		return err
	}
	columns, source := columnsOf("hash, fast_forward BIGINT, conflicts BIGINT, message"), refName(p, a.word(0))
	c, err := p.grant.Merge(ctx, repo.Merge{Source: source, Dest: p.ref, Resolution: how, Squash: a.has("squash"), Note: repo.Note{Message: a.value("message")}})
	if errors.Is(err, repo.ErrNoChanges) {
		return r.reply(columns, []any{"", 0, 0, "Everything up-to-date"})
	} else if err != nil {
		return withAdvice(err, source, p.ref)
	}
	return r.reply(columns, []any{c.ID, 0, 0, "merge successful"})
}

func (r *run) tag(ctx context.Context, p *place, a arguments) (err error) {
	if a.has("message") {
		r.warn("a tag has no message")
	}
	if !a.has("delete") {
		_, err = p.grant.CreateTag(ctx, a.word(0), refName(p, cmp.Or(a.word(1), "HEAD")))
	}
	for i := 0; a.has("delete") && i < len(a.words) && err == nil; i++ {
		err = p.grant.DeleteTag(ctx, a.words[i])
	}
	return r.fineUnless(err)
}

func (r *run) pick(ctx context.Context, p *place, a arguments, reverts bool) error {
	how, err := a.resolution()
	picks := make([]repo.Pick, len(a.words))
	for i := 0; i < len(picks) && err == nil; i++ { // all first, as each moves HEAD
		var c *repo.Commit
		if c, err = p.grant.Resolve(ctx, refName(p, a.words[i])); err == nil {
			picks[i].Ref = c.ID.String()
		}
		if _, scanErr := fmt.Sscan(cmp.Or(a.value("mainline"), "0"), &picks[i].Parent); scanErr != nil {
			err = invalid("-m takes the number of a parent")
		}
	}
	var made *repo.Commit
	for i := 0; i < len(picks) && err == nil; i++ {
		if reverts {
			_, err = p.grant.Revert(ctx, p.ref, picks[i], how, repo.Note{})
		} else {
			made, err = p.grant.CherryPick(ctx, p.ref, picks[i], how, repo.Note{})
		}
	}
	if made != nil && err == nil {
		return r.reply(columnsOf("hash"), []any{made.ID})
	}
	return r.fineUnless(withAdvice(err, "", ""))
}

func (r *run) reset(ctx context.Context, p *place, a arguments) error {
	if !a.has("hard") {
		if _, err := p.Find(ctx, cmp.Or(a.word(0), "?")); a.word(0) != "" && a.word(0) != "." && a.word(0) != "HEAD" && err != nil {
			return unsupported("only '--hard' moves a branch")
		}
		r.warn("every change is staged, so this does nothing; '--hard' drops them")
		return r.fine()
	}
	to := p.Base.Head
	if a.word(0) != "" {
		var err error
		if to, err = p.grant.Resolve(ctx, refName(p, a.word(0))); err != nil {
			return err
		}
	}
	err := p.grant.Reset(ctx, p.ref, "")
	if err == nil && to.ID != p.Base.Head.ID {
		err = p.grant.HardReset(ctx, p.ref, to.ID.String())
	}
	return r.fineUnless(err)
}
