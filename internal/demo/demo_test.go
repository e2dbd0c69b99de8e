package demo

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"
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
	"varve.example/varve/internal/service"
)

// The whole story is tested as a user meets it, by a script of cmd/varve.

func administrator(t *testing.T) (context.Context, *service.Session) {
	ctx, quiet := call.With(t.Context(), &call.Info{Protocol: "rest"}), slog.New(slog.DiscardHandler)
	l := check.Value(lake.Config{FS: vfs.NewMem(), Path: "data", Log: quiet}.Open(ctx))(t)
	t.Cleanup(func() { check.OK(t, l.Close()) })
	parts := service.Config{Catalog: l.Catalog, Audit: audit.NewLog(l.DB, quiet), Hooks: check.Value(hook.New(hook.Config{Dir: t.TempDir()}))(t)}
	parts.Users = check.Value(auth.NewDirectory(l.DB, check.Noise(1, auth.SecretSize)))(t)
	check.OK(t, parts.Users.SetUp(ctx, "admin", auth.NewKey()))
	return ctx, check.Value(parts.SessionOf(ctx, "admin"))(t)
}

var errKilled = errors.New("killed")

// writing returns a story that writes a file, and then ends in err.
func writing(file string, err error) []func(*builder) {
	return []func(*builder){func(b *builder) {
		b.put(main, file, nil)
		b.do("go on", func() error { return err })
	}}
}

func files(ctx context.Context, t *testing.T, s *service.Session) (paths []string) {
	objects, _, err := check.Value(s.Repo(ctx, Name))(t).List(ctx, main, repo.Page{Limit: 10}, nil)
	check.OK(t, err)
	for _, o := range objects {
		paths = append(paths, o.Path)
	}
	return paths
}

func TestAnUnfinishedOneIsReplacedAndAFinishedOneKept(t *testing.T) {
	ctx, s := administrator(t)
	for _, file := range []string{"first", "second"} {
		_, err := create(ctx, s, writing(file, errKilled))
		check.Is(t, err, errKilled)
	}
	check.Equal(t, check.Value(create(ctx, s, writing("third", nil)))(t), true)
	check.Equal(t, check.Value(Create(ctx, s))(t), false)
	check.Equal(t, files(ctx, t, s), []string{"third"})
}

func TestWhatAUserHasWrittenIsNeverDeleted(t *testing.T) {
	for name, begin := range map[string]func(context.Context, *service.Session) error{
		"unfinished": func(ctx context.Context, s *service.Session) error {
			_, err := create(ctx, s, writing("mine", errKilled))
			check.Is(t, err, errKilled)
			return nil
		},
		"their own, with the mark": func(ctx context.Context, s *service.Session) error {
			return only(s.CreateRepo(ctx, repo.Info{Name: Name, Metadata: map[string]string{unfinished: "true"}}, service.Empty))
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, s := administrator(t)
			check.OK(t, begin(ctx, s))
			w := check.Value(s.Writer(ctx, Name, false))(t)
			check.Value(w.Put(ctx, main, "mine", repo.Body{Reader: strings.NewReader("precious")}, repo.Attributes{}, repo.Condition{}))(t)
			_, err := create(ctx, s, writing("new", nil))
			check.Kind(t, err, fault.Conflict, "varve repo delete demo")
			check.Equal(t, files(ctx, t, s), []string{"mine"})
		})
	}
}

func TestTheDataIsTheSameEachTime(t *testing.T) {
	a, b := newTown(), newTown()
	check.Equal(t, a, b)
	check.Equal(t, crimeReport(), crimeReport())
	check.Equal(t, strings.HasPrefix(string(a.tripsCSV(year)), string(b.tripsCSV(halfYear))), true)
	for district, file := range mapFiles() {
		before, after := check.Value(mapsOf(a.stations)(file))(t), check.Value(mapsOf(extendHarbour(b.stations))(file))(t)
		check.Equal(t, string(before) != string(after), district == harbourDistrict)
	}
}

func TestAFewLinesOfTheReportFitNoRecord(t *testing.T) {
	fitting := regexp.MustCompile(`(?m)^(Reported crime in '[A-Za-z ]+',|200[4-8],\+\d+\.\d|)\n`)
	check.Equal(t, fitting.ReplaceAllString(string(crimeReport()), ""),
		"All figures in this file are made up.\n(the last figure is provisional)\n(the last figure is provisional)\nEnd of report\n")
}
