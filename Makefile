# `make test` needs Go and a C++ compiler. `make lint` needs Python 3.11 or later
# too, and `make test-all` also micromamba, Java 17, Maven and npm. They
# install the rest into .tools, but for PostgreSQL and Chromium.

TOOLS := $(CURDIR)/.tools
CLIENTS := test/clients
GOLANGCI_VERSION := v2.15.0
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
# The stand-ins for the clouds. internal/bucket/cloudtest has their paths.
MINIO_VERSION := 2025.01.20.14.49.07
AZURITE_VERSION := 3.35.0
FAKE_GCS_VERSION := v1.56.1
MINIO := $(TOOLS)/minio/bin/minio
AZURITE := $(TOOLS)/azurite-$(AZURITE_VERSION)/node_modules/.bin/azurite-blob
FAKE_GCS := $(TOOLS)/fake-gcs-server-$(FAKE_GCS_VERSION)/fake-gcs-server
# The packages that run goroutines of their own, or are tested from several.
CONCURRENT := $(addprefix ./internal/,api auth bucket/... client dvc export filecache flaky gc hook httpio kv/... lake lfs mount mysql pipeline repo s3 search server sharedcache store transfer workcopy worker)
WITH_TOOLS := PATH="$(TOOLS)/venv/bin:$(TOOLS)/conda/bin:$$PATH"

.PHONY: build dist licenses docs test race lint test-all emulators postgres chromium fuzz bench bench-growth bench-gc bench-tables bench-sql bench-search bench-copies bench-cloud clean

build:
	go build -o bin/varve ./cmd/varve

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DISTDIR ?= dist
DISTFLAGS ?= -trimpath
DIST = varve-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)
dist:
	rm -rf $(DISTDIR)/$(DIST) && mkdir -p $(DISTDIR)/$(DIST)/deploy
	go build -ldflags '-s -w -X main.version=$(VERSION)' $(DISTFLAGS) -o $(DISTDIR)/$(DIST)/varve ./cmd/varve
	cp -R README.md CONTRIBUTING.md LICENSE NOTICE docs $(DISTDIR)/$(DIST)
	cp deploy/varve.service $(DISTDIR)/$(DIST)/deploy
	$(MAKE) --silent --no-print-directory licenses > $(DISTDIR)/$(DIST)/THIRD-PARTY-LICENSES
	tar -C $(DISTDIR) -czf $(DISTDIR)/$(DIST).tar.gz $(DIST)
	rm -r $(DISTDIR)/$(DIST)

# Prints those of all that is linked, for the archive and the image.
licenses:
	{ echo go $$(go env GOROOT); go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/varve | sort -u; } | while read -r module folder; do \
		find "$$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec sh -c 'printf "\n==== %s\n\n" "$$0"; cat "$$@"' "$$module" {} +; \
	done

# The reference of the commands, and the snapshots of the interfaces.
docs:
	go test ./cmd/varve -run 'Reference|IsRemoved' -update

test:
	go test ./...

race:
	go test -race $(CONCURRENT)
	go test -race ./internal/table/rows -run 'Diffs|Merged|Conflicts'
	go test -race ./internal/query -run 'Concurrent|RowsCome|Scripts/transactions'

lint: $(GOLANGCI) $(TOOLS)/venv/.done
	go vet -tags clients ./...
	$(GOLANGCI) run
	$(TOOLS)/venv/bin/ruff check --no-cache $(CLIENTS)
	$(TOOLS)/venv/bin/ruff format --no-cache --check $(CLIENTS)

# The suites with real clients. PYTEST_ARGS selects among them, as in "-k spark".
test-all: build emulators postgres chromium $(TOOLS)/venv/.done $(TOOLS)/conda/.done $(TOOLS)/jars/.done $(TOOLS)/lfs/.done $(TOOLS)/dvc/.done
	$(WITH_TOOLS) go test -tags clients ./internal/bucket/... ./internal/export ./internal/kv/... ./internal/repo ./internal/s3/... ./internal/server
	$(WITH_TOOLS) go test -tags clients ./internal/lake ./internal/gc ./cmd/varve -run PostgreSQL
	$(WITH_TOOLS) go test -tags clients -count 1 ./test/cluster ./bench
	$(WITH_TOOLS) pytest $(CLIENTS) $(PYTEST_ARGS)

emulators: $(MINIO) $(AZURITE) $(FAKE_GCS)

# PostgreSQL and Chromium are the system's. Debian's package is installed if there is none.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
INSTALL := $(AS_ROOT) apt-get update -qq && $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y
postgres:
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || { $(INSTALL) postgresql; }

chromium:
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null || { $(INSTALL) chromium; }

# Every fuzz target in turn, up to the first that fails. FUZZFLAGS is for go test,
# as in "-parallel 1". By default Go would spend up to a minute on minimizing one input.
FUZZTIME ?= 30s
FUZZPACKAGES ?= ./...
fuzz:
	@set -e; packages=$$(go list $(FUZZPACKAGES)); for package in $$packages; do \
		targets=$$(go test -list '^Fuzz' $$package) || { echo "$$targets"; exit 1; }; \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $(FUZZFLAGS); \
		done; \
	done

# BENCH is for the load tool, as in "-stack postgres versions". Without it, tables and working copies follow.
bench: build $(MINIO)
	go build -o bin/bench ./bench
	bin/bench $(BENCH)
	$(if $(BENCH),,$(MAKE) bench-tables bench-sql bench-copies)

bench-growth:
	$(MAKE) bench BENCH="$(BENCH) sizes commits branches folder clients"

bench-gc:
	go test ./internal/gc -run '^$$' -bench . -benchtime 1x -timeout 2h

bench-tables: build $(TOOLS)/venv/.done
	$(WITH_TOOLS) pytest -q -s $(CLIENTS)/bench_tables.py

bench-sql: build $(TOOLS)/venv/.done
	$(WITH_TOOLS) pytest -q -s $(CLIENTS)/bench_sql.py

bench-search:
	go test ./internal/search -run '^$$' -bench . -benchtime 1x -timeout 1h

bench-copies: build $(TOOLS)/venv/.done $(TOOLS)/lfs/.done $(TOOLS)/dvc/.done
	$(WITH_TOOLS) pytest -q -s $(CLIENTS)/bench_copies.py $(PYTEST_ARGS)

bench-cloud: emulators postgres
	go test -tags clients ./internal/lake -run '^$$' -bench . -benchtime 1x -timeout 30m

clean:
	rm -rf bin dist $(TOOLS)

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

$(MINIO):
	rm -rf $(TOOLS)/minio
	micromamba create --quiet --yes --prefix $(TOOLS)/minio --channel conda-forge minio-server=$(MINIO_VERSION)

$(AZURITE):
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix $(TOOLS)/azurite-$(AZURITE_VERSION) azurite@$(AZURITE_VERSION)

$(FAKE_GCS):
	GOBIN=$(@D) go install github.com/fsouza/fake-gcs-server@$(FAKE_GCS_VERSION)

$(TOOLS)/venv/.done: $(CLIENTS)/requirements.txt
$(TOOLS)/dvc/.done: $(CLIENTS)/dvc.txt
$(TOOLS)/venv/.done $(TOOLS)/dvc/.done:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(TOOLS)/conda/.done: $(CLIENTS)/conda.txt
$(TOOLS)/lfs/.done: $(CLIENTS)/lfs.txt
$(TOOLS)/conda/.done $(TOOLS)/lfs/.done:
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(@D) --channel conda-forge --file $<
	touch $@

$(TOOLS)/jars/.done: $(CLIENTS)/pom.xml
	rm -rf $(@D)
	mvn --quiet --batch-mode --file $< -Dmaven.repo.local=$(TOOLS)/maven \
		dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=$(@D)
	touch $@
