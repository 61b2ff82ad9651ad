GO ?= go
# The race detector needs a C compiler.
RACE := $(shell command -v "$$($(GO) env CC)" >/dev/null 2>&1 && [ "$$($(GO) env CGO_ENABLED)" = 1 ] && echo -race)
# The linter runs vet, which here would go through every dependency once more.
TEST := $(GO) test $(RACE) -vet=off -count=1 -parallel 6
LINT_VERSION := 2.12.2
LINT_HOME := $(CURDIR)/.build/golangci-lint-$(LINT_VERSION)
LINT := "$(LINT_HOME)/bin/golangci-lint"

.PHONY: build demo dist test test-browser test-deploy test-ownredis test-postgres test-cameras servers compile lint linter chaos soak bench fuzz fixture

build:
	$(GO) build -o .build/streamgauge ./cmd/streamgauge

# make demo ARGS=--keep-running
demo: build
	@.ci/need redis-server
	@.build/streamgauge demo $(ARGS)

# make dist VERSION=1.2.0 ARCHES=arm64
dist:
	@.ci/need dpkg-deb
	@deploy/dist

test:
	@.ci/need redis-server mosquitto mosquitto_pub
	$(TEST) ./...

# CHROMIUM names a browser to use instead.
test-browser:
	@.ci/need redis-server mosquitto_pub $(if $(CHROMIUM),,chromium)
	$(TEST) -tags browser -run Page ./cmd/streamgauge/internal/web

# The alert rules, the NATS settings on the system's server, and the binary with no zone data. For Linux.
test-deploy:
	@.ci/need promtool nats-server redis-server
	promtool check rules --lint-fatal deploy/alerts.yaml deploy/centre-alerts.yaml
	promtool test rules deploy/alerts_test.yaml deploy/centre-alerts_test.yaml
	$(TEST) -tags deploy ./deploy

# The gateway's own Redis and the centre on a small disk, and that Redis as each Redis and Valkey of SERVERS. For Linux.
test-ownredis: servers
	@.ci/need redis-server mosquitto_pub
	$(TEST) -tags ownredis -run 'OwnRedis|CentreOnAFullDisk|CentreLoses' ./cmd/streamgauge ./testenv/chaos

# The centre's tests again, on PostgreSQL, and those of several centres.
test-postgres:
	@.ci/need redis-server mosquitto_pub initdb
	TEST_DATABASE=postgres $(TEST) -tags postgres ./reporter/centre/store
	TEST_DATABASE=postgres $(TEST) -tags postgres -run '^TestCentre' ./cmd/streamgauge ./testenv/chaos

# A minute of known loss through the probe and the poller, with real MediaMTX and ffmpeg. For Linux.
test-cameras: servers
	@.ci/need redis-server ffmpeg
	$(TEST) -tags cameras -run RealMedia ./cmd/streamgauge

SERVERS := redis-7.0 redis-8.8 valkey-9.1 mediamtx-1.16.2 mediamtx-1.17.1
servers: $(SERVERS:%=.build/%)
$(SERVERS:%=.build/%):
	@command -v micromamba >/dev/null 2>&1 || { echo "Install micromamba, which gets $(@F) from conda-forge." >&2; exit 1; }
	micromamba create -q -y -p "$(CURDIR)/$@" -c conda-forge $(subst mediamtx-server,mediamtx,$(subst -,-server=,$(@F)))

# Fills the build cache for the tests, and for the binary that they run.
compile:
	$(GO) build $(RACE) ./...
	$(GO) build ./...

lint: linter
	$(LINT) run ./...
	cd delay/bench && $(LINT) run ./...

# conda-forge's build takes seconds to install, and one from source takes minutes.
linter:
	@if [ -x $(LINT) ]; then :; \
	elif command -v micromamba >/dev/null 2>&1; then \
		micromamba create -q -y -p "$(LINT_HOME)" -c conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN="$(LINT_HOME)/bin" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

chaos:
	@.ci/need redis-server mosquitto initdb
	$(GO) run ./testenv/chaos/run $(ARGS)

soak:
	@.ci/need redis-server mosquitto
	$(GO) run ./testenv/chaos/run --soak 15m $(ARGS)

bench:
	@.ci/need redis-server mosquitto $(if $(filter all centre%,$(ARGS)),initdb chromium)
	$(GO) run ./testenv/bench $(ARGS)

fuzz:
	$(GO) test ./ingest/decode -run '^$$' -fuzz . -fuzztime 10m
	$(GO) test ./ingest/probe -run '^$$' -fuzz . -fuzztime 2m

# Makes cmd/streamgauge/testdata/format1 with the release that wrote that format. It needs the git history.
fixture:
	@.ci/need redis-server mosquitto_pub
	rm -rf .build/format1 && mkdir -p .build/format1 && git archive 3375f69 | tar -x -C .build/format1
	cd .build/format1 && $(GO) build -o streamgauge ./cmd/streamgauge
	RELEASE_BINARY="$(CURDIR)/.build/format1/streamgauge" $(GO) test -count=1 -tags fixture -run MakeFormat1Fixture ./cmd/streamgauge
