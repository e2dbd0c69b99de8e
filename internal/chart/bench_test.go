package chart_test

import (
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/config"
	"varve.example/varve/internal/server/servertest"
	"varve.example/varve/internal/wire"
)

func BenchmarkFiveMillionRows(b *testing.B) {
	ctx, u := b.Context(), client.URI{Repo: "lake", Ref: "main", Path: "t.parquet"}
	c := client.New(config.Settings{Endpoint: servertest.Start(b).URL, AccessKeyID: servertest.KeyID, SecretAccessKey: servertest.Secret}, "test")
	check.Value(c.CreateRepo(ctx, wire.RepositoryCreation{Name: u.Repo}))(b)
	sql := "SELECT i AS id, DATE '2020-01-01' + (i // 5000)::INT AS day, 'g' || i % 5 AS grp, 'name ' || i AS name, " +
		noise("a") + " + i % 5 AS p, p + " + noise("b") + " AS q FROM range(5000000) t(i)"
	step := wire.StepRequest{Base: check.Value(c.StepBase(ctx, u))(b).Base, Step: wire.Step{SQL: sql, Outputs: []wire.Output{{Path: u.Path}}}}
	u.Ref = check.Value(c.Step(ctx, u, step, func() {}))(b).Draft
	check.Equal(b, check.Value(c.Summary(ctx, u, ""))(b).Rows, 5_000_000)
	b.Run("summary", func(b *testing.B) {
		for b.Loop() {
			check.Value(c.Summary(ctx, u, ""))(b)
		}
	})
	for name, q := range map[string]wire.ChartRequest{"charts": {}, "against": {Against: u.Ref}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check.Value(c.Charts(ctx, u, q))(b)
			}
		})
	}
}
