package service

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
)

// unguarded has the methods that need no permission, as they only describe the
// caller, open a handle that is guarded itself, or name what the caller has.
var unguarded = []string{"Me", "Token", "LoginCode", "Repo", "Writer", "Overriding", "SQL", "Address", "UploadAddress"}

// argument returns a plausible value of a type.
func argument(ctx context.Context, of reflect.Type) reflect.Value {
	for _, v := range []any{ctx, "main", []string{"a"}, &repo.Upload{}, auth.Users.Named("admin"), repo.Object{Entry: &repo.Entry{}}} {
		if reflect.TypeOf(v).AssignableTo(of) {
			return reflect.ValueOf(v)
		}
	}
	return reflect.Zero(of)
}

// Whatever method is added later, for whatever protocol, is held to this too.
func TestEveryMethodRefusesAUserWithoutPoliciesAndRecordsThat(t *testing.T) {
	ctx, quiet := call.With(t.Context(), &call.Info{}), slog.New(slog.DiscardHandler)
	l := check.Value(lake.Config{FS: vfs.NewMem(), Path: "data", Log: quiet}.Open(ctx))(t)
	defer func() { check.OK(t, l.Close()) }()
	users, log, key := check.Value(auth.NewDirectory(l.DB, check.Noise(1, auth.SecretSize)))(t), audit.NewLog(l.DB, quiet), auth.NewKey()
	check.OK(t, users.SetUp(ctx, "admin", auth.NewKey()))
	check.Value(users.CreateUser(ctx, "nobody"))(t)
	check.OK(t, users.AddKey(ctx, "nobody", key))
	check.Value(l.Catalog.Create(ctx, repo.Info{Name: "lake"}, "admin", false))(t)
	hooks := check.Value(hook.New(hook.Config{Dir: t.TempDir()}))(t)
	session := check.Value(New(Config{Catalog: l.Catalog, Hooks: hooks, Users: users, Audit: log}).Login(ctx, key.ID, key.Secret))(t)
	refusals := func() int {
		events, _, err := log.List(ctx, audit.Query{Limit: 1000, User: "nobody", NoWrites: true})
		check.OK(t, err)
		return len(events)
	}

	called := 0
	for _, holder := range []any{session, check.Value(session.Writer(ctx, "lake", true))(t), check.Value(session.Writer(ctx, "absent", true))(t)} {
		for method, fn := range reflect.ValueOf(holder).Methods() {
			if slices.Contains(unguarded, method.Name) {
				continue
			}
			var in []reflect.Value
			for of := range fn.Type().Ins() {
				in = append(in, argument(ctx, of))
			}
			before, out := refusals(), fn.Call(in)
			err, _ := out[len(out)-1].Interface().(error)
			switch called++; method.Name {
			case "SignRead": // a listing calls it for each object, and leaves out the URL
				check.Equal(t, out[1].Bool(), false)
				continue
			case "Might": // which only says what is not worth offering
				check.Equal(t, out[0].Bool(), false)
				continue
			case "RemoveAll":
				err = out[0].Interface().(map[string]error)["a"]
			}
			if fault.KindOf(err) != fault.Denied || refusals() != before+1 {
				t.Errorf("%s gave %v, and recorded %d refusals", method.Name, err, refusals()-before)
			}
		}
	}
	check.Equal(t, called > 100, true)
}
