GO ?= go
# The race detector needs a C compiler.
RACE := $(shell command -v "$$($(GO) env CC)" >/dev/null 2>&1 && [ "$$($(GO) env CGO_ENABLED)" = 1 ] && echo -race)
LINT_VERSION := v2.15.0
LINT := .build/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: build demo test lint chaos soak bench fuzz

build:
	$(GO) build -o .build/streamgauge ./cmd/streamgauge

# make demo ARGS=--keep-running
demo: build
	@.ci/need redis-server
	@.build/streamgauge demo $(ARGS)

test:
	@.ci/need redis-server mosquitto mosquitto_pub
	$(GO) test $(RACE) -count=1 -parallel 6 ./...

lint: $(LINT)
	$(GO) vet -tags browser ./...
	$(LINT) run ./...
	cd delay/bench && $(GO) vet ./... && ../../$(LINT) run ./...

$(LINT):
	GOBIN=$(abspath $(dir $@)) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

chaos:
	@.ci/need redis-server mosquitto
	$(GO) run ./testenv/chaos/run $(ARGS)

soak:
	@.ci/need redis-server mosquitto
	$(GO) run ./testenv/chaos/run --soak 15m $(ARGS)

bench:
	@.ci/need redis-server mosquitto
	$(GO) run ./testenv/bench $(ARGS)

fuzz:
	$(GO) test ./ingest/decode -run '^$$' -fuzz . -fuzztime 10m
