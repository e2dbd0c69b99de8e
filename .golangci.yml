version: "2"

run:
  build-tags: [clients]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions: # closing what was only read cannot lose anything
        - (io.ReadCloser).Close
        - (io.Closer).Close
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down only: each layer lists the packages of this module that
    # it may import. docs/architecture.md draws them. Tests may reach further, to
    # run against the real stores and a real server.
    depguard:
      rules:
        foundations:
          list-mode: lax
          files: ["**/internal/fault/**", "**/internal/digest/**", "**/internal/codec/**", "**/internal/lru/**", "**/internal/localfs/**", "**/internal/chunker/**", "**/internal/usertime/**", "**/internal/wire/**", "**/internal/call/**", "**/internal/policy/**", "**/internal/sample/**", "**/internal/retry/**", "**/internal/loop/**", "**/internal/sqltext/**", "**/internal/retention/**", "**/internal/glob/**", "**/internal/osfile/**", "**/internal/yamlfile/**", "**/internal/xlsx/**", "**/internal/display/**", "!$test"]
          allow:
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/glob
          deny:
            - pkg: varve.example/varve
              desc: it is not below the foundations layer
        persistence:
          list-mode: lax
          files: ["**/internal/kv/**", "**/internal/bucket/**", "**/internal/keyspace/**", "**/internal/source/**", "**/internal/scratch/**", "**/internal/worker/**", "**/internal/filecache/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/localfs
            - varve.example/varve/internal/kv
            - varve.example/varve/internal/bucket
            - varve.example/varve/internal/check
          deny:
            - pkg: varve.example/varve
              desc: it is not below the persistence layer
        formats:
          list-mode: lax
          files: ["**/internal/tree/**", "**/internal/pack/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/localfs
          deny:
            - pkg: varve.example/varve
              desc: it is not below the formats layer
        storage:
          list-mode: lax
          files: ["**/internal/store/**", "**/internal/journal/**", "**/internal/auth/**", "**/internal/audit/**", "**/internal/oidc/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/localfs
            - varve.example/varve/internal/kv$
            - varve.example/varve/internal/bucket$
            - varve.example/varve/internal/keyspace
            - varve.example/varve/internal/pack
            - varve.example/varve/internal/chunker
            - varve.example/varve/internal/audit
            - varve.example/varve/internal/auth
            - varve.example/varve/internal/call
            - varve.example/varve/internal/check
            - varve.example/varve/internal/oidc
            - varve.example/varve/internal/policy
            - varve.example/varve/internal/bucket/cache
          deny:
            - pkg: varve.example/varve
              desc: it is not below the storage layer
        version-control:
          list-mode: lax
          files: ["**/internal/repo/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/localfs
            - varve.example/varve/internal/kv$
            - varve.example/varve/internal/keyspace
            - varve.example/varve/internal/store
            - varve.example/varve/internal/tree
            - varve.example/varve/internal/usertime
            - varve.example/varve/internal/audit
            - varve.example/varve/internal/source
            - varve.example/varve/internal/chunker
            - varve.example/varve/internal/bucket$
            - varve.example/varve/internal/retention
            - varve.example/varve/internal/glob
          deny:
            - pkg: varve.example/varve
              desc: it is not below the version-control layer
        lineage:
          list-mode: lax
          files: ["**/internal/lineage/**", "**/internal/openlineage/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/glob
            - varve.example/varve/internal/yamlfile
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/kv$
            - varve.example/varve/internal/keyspace
            - varve.example/varve/internal/repo
          deny:
            - pkg: varve.example/varve
              desc: it is not below the lineage layer
        collection:
          list-mode: lax
          files: ["**/internal/gc/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/localfs
            - varve.example/varve/internal/kv$
            - varve.example/varve/internal/keyspace
            - varve.example/varve/internal/bucket$
            - varve.example/varve/internal/scratch
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/pack
            - varve.example/varve/internal/store
            - varve.example/varve/internal/tree
            - varve.example/varve/internal/audit
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/retention
            - varve.example/varve/internal/lineage
            - varve.example/varve/internal/wire
          deny:
            - pkg: varve.example/varve
              desc: it is not below the collection layer
        tables:
          list-mode: lax
          files: ["**/internal/table/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/kv$
            - varve.example/varve/internal/scratch
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/worker
            - varve.example/varve/internal/filecache
            - varve.example/varve/internal/glob
            - varve.example/varve/internal/usertime
            - varve.example/varve/internal/yamlfile
            - varve.example/varve/internal/xlsx
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/table
          deny:
            - pkg: varve.example/varve
              desc: it is not below the tables layer
        queries:
          list-mode: lax
          files: ["**/internal/query/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/usertime
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/worker
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/table
            - varve.example/varve/internal/query
            - varve.example/varve/internal/lineage
          deny:
            - pkg: varve.example/varve
              desc: it is not below the queries layer
        joins:
          list-mode: lax
          files: ["**/internal/joins/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/table$
            - varve.example/varve/internal/query$
          deny:
            - pkg: varve.example/varve
              desc: it is not below the joins layer
        figures:
          list-mode: lax
          files: ["**/internal/plot/**", "!$test"]
          allow:
            - varve.example/varve/internal/check
          deny:
            - pkg: varve.example/varve
              desc: it is not below the figures layer
        charts:
          list-mode: lax
          files: ["**/internal/chart/**", "!$test"]
          allow:
            - varve.example/varve/internal/display
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/plot
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/query$
            - varve.example/varve/internal/query/parse
          deny:
            - pkg: varve.example/varve
              desc: it is not below the charts layer
        search:
          list-mode: lax
          files: ["**/internal/search/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/localfs
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/kv$
            - varve.example/varve/internal/kv/pebblekv
            - varve.example/varve/internal/table$
            - varve.example/varve/internal/table/sketch
            - varve.example/varve/internal/search
          deny:
            - pkg: varve.example/varve
              desc: it is not below the search layer
        review:
          list-mode: lax
          files: ["**/internal/quality/**", "**/internal/hook/**", "**/internal/pull/**", "**/internal/lock/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/glob
            - varve.example/varve/internal/yamlfile
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/kv$
            - varve.example/varve/internal/keyspace
            - varve.example/varve/internal/worker
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/table
            - varve.example/varve/internal/query$
            - varve.example/varve/internal/usertime
            - varve.example/varve/internal/hook/script
            - varve.example/varve/internal/lineage
          deny:
            - pkg: varve.example/varve
              desc: it is not below the review layer
        lake:
          list-mode: lax
          files: ["**/internal/lake/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/localfs
            - varve.example/varve/internal/kv
            - varve.example/varve/internal/bucket
            - varve.example/varve/internal/keyspace
            - varve.example/varve/internal/store
            - varve.example/varve/internal/journal
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/source
            - varve.example/varve/internal/gc
            - varve.example/varve/internal/scratch
          deny:
            - pkg: varve.example/varve
              desc: it is not below the lake layer
        service:
          list-mode: lax
          files: ["**/internal/service/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/auth
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/audit
            - varve.example/varve/internal/call
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/oidc
            - varve.example/varve/internal/policy
            - varve.example/varve/internal/sample
            - varve.example/varve/internal/joins
            - varve.example/varve/internal/chart
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/query$
            - varve.example/varve/internal/table$
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/gc
            - varve.example/varve/internal/retention
            - varve.example/varve/internal/quality
            - varve.example/varve/internal/hook$
            - varve.example/varve/internal/pull
            - varve.example/varve/internal/lock
            - varve.example/varve/internal/search$
            - varve.example/varve/internal/lineage
            - varve.example/varve/internal/openlineage
          deny:
            - pkg: varve.example/varve
              desc: it is not below the service layer
        demo:
          list-mode: lax
          files: ["**/internal/demo/**", "!$test"]
          allow:
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/call
            - varve.example/varve/internal/audit
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/pull
            - varve.example/varve/internal/service
          deny:
            - pkg: varve.example/varve
              desc: the demo goes through the service
        bench:
          list-mode: lax
          files: ["**/bench/**", "!$test"]
          deny:
            - pkg: varve.example/varve
              desc: the load tool knows a server only from outside
        protocols:
          list-mode: lax
          files: ["**/internal/api/**", "**/internal/s3/**", "**/internal/mysql/**", "**/internal/lfs/**", "**/internal/dvc/**", "**/internal/hub/**", "**/internal/httpio/**", "!$test"]
          allow:
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/display
            - varve.example/varve/internal/usertime
            - varve.example/varve/internal/xlsx
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/service
            - varve.example/varve/internal/repo
            - varve.example/varve/internal/httpio
            - varve.example/varve/internal/loop
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/s3
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/query$
            - varve.example/varve/internal/audit
            - varve.example/varve/internal/auth
            - varve.example/varve/internal/call
            - varve.example/varve/internal/policy
            - varve.example/varve/internal/table$
            - varve.example/varve/internal/gc
            - varve.example/varve/internal/retention
            - varve.example/varve/internal/quality
            - varve.example/varve/internal/hook
            - varve.example/varve/internal/pull
            - varve.example/varve/internal/lock
            - varve.example/varve/internal/search$
            - varve.example/varve/internal/openlineage
          deny:
            - pkg: varve.example/varve
              desc: it is not below the protocols layer
        client-side:
          list-mode: lax
          files: ["**/internal/client/**", "**/internal/config/**", "**/internal/cli/**", "**/internal/transfer/**", "**/internal/export/**", "**/internal/migrate/**", "**/internal/workcopy/**", "**/internal/sharedcache/**", "**/internal/mount/**", "**/internal/pipeline/**", "!$test"]
          allow:
            - varve.example/varve/internal/display
            - varve.example/varve/internal/fault
            - varve.example/varve/internal/wire
            - varve.example/varve/internal/httpio
            - varve.example/varve/internal/client
            - varve.example/varve/internal/config
            - varve.example/varve/internal/cli
            - varve.example/varve/internal/transfer
            - varve.example/varve/internal/sqltext
            - varve.example/varve/internal/usertime
            - varve.example/varve/internal/lru
            - varve.example/varve/internal/export
            - varve.example/varve/internal/migrate
            - varve.example/varve/internal/bucket$ # for exports, with the user's own credentials
            - varve.example/varve/internal/bucket/cloud$
            - varve.example/varve/internal/retry
            - varve.example/varve/internal/digest
            - varve.example/varve/internal/codec
            - varve.example/varve/internal/chunker
            - varve.example/varve/internal/yamlfile
            - varve.example/varve/internal/osfile
            - varve.example/varve/internal/sharedcache
            - varve.example/varve/internal/workcopy
            - varve.example/varve/internal/mount
            - varve.example/varve/internal/glob
            - varve.example/varve/internal/pipeline
          deny:
            - pkg: varve.example/varve
              desc: it is not below the client-side layer

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [varve.example/varve]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
