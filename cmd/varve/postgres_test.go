//go:build clients

package main

import (
	"testing"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/cloudtest"
	"varve.example/varve/internal/kv/pgtest"
	"varve.example/varve/internal/server"
)

func TestClientOnPostgreSQLAndS3(t *testing.T) {
	postgres, s3 := pgtest.Start(t), cloudtest.Start(t, bucket.S3)
	runClientScripts(t, func(t testing.TB) server.Config {
		return server.Config{Database: postgres.NewDatabase(), Store: s3.NewBucket(t).URL, Secret: "the servers' shared secret"}
	})
}

func TestTheDataOfEveryReleaseMovesToPostgreSQL(t *testing.T) {
	postgres := pgtest.Start(t)
	for _, folder := range releases(t) {
		database := postgres.NewDatabase()
		c := recoverInto(t, folder, "--database", database)
		c.Database = database
		holdToAnswers(t, folder, c)
	}
}
