//go:build clients

package main

import (
	"testing"

	"varve.example/varve/internal/kv/pgtest"
)

func TestTheDataOfEveryReleaseMovesToPostgreSQL(t *testing.T) {
	postgres := pgtest.Start(t)
	for _, folder := range releases(t) {
		database := postgres.NewDatabase()
		c := recoverInto(t, folder, "--database", database)
		c.Database = database
		holdToAnswers(t, folder, c)
	}
}
