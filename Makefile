GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X main.version=$(VERSION)
BUILD := CGO_ENABLED=0 $(GO) build -trimpath -ldflags '$(LDFLAGS)'
# For example: make test TESTFLAGS=-race
TESTFLAGS ?=
# For example: make bench BENCH=vsphere BENCHFLAGS='-delay 50ms -runs 5'
BENCH ?= vsphere opennebula xenorchestra offline
BENCHFLAGS ?=
SLOW_DECODER := github.com/invctl/invctl/backends/vsphere/internal/soapxml.onlyGovmomi=yes
# For example: make test-sequences SEQUENCES=500 SEED=4000
SEQUENCES ?= 3334
SEED ?= 1
TAGS := openstacklab
LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)
TARGETS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64

.PHONY: build demo install test test-openstack test-sweep test-sequences lint bench dist clean

build:
	CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS)' -o bin/invctl ./cmd/invctl

demo: build
	@PATH="$(CURDIR)/bin:$$PATH" invctl sandbox -- sh examples/demo/demo.sh

install:
	CGO_ENABLED=0 $(GO) install -ldflags '$(LDFLAGS)' ./cmd/invctl

# Some tests run the binary, which the test cache cannot see. Without cgo, which only the race detector needs, they
# reuse what the build compiled. Many tests wait, so more run at once than there may be cores. Vetting is left to lint.
test: build
	INVCTL_TEST_BINARY="$(CURDIR)/bin/invctl" GOGC=400 CGO_ENABLED=$(if $(findstring -race,$(TESTFLAGS)),1,0) \
		$(GO) test -count=1 -vet=off -parallel 8 -timeout 40m $(TESTFLAGS) ./...

test-openstack:
	backends/openstack/test-on-lab

# The other targets give each write one fault. This gives it every fault, on the simulators and on the lab.
test-sweep: export INVCTL_TEST_SWEEP = full
test-sweep: test test-openstack

# That many random sequences on each of the three simulators, in place of the few that make test runs.
test-sequences: build
	INVCTL_TEST_BINARY="$(CURDIR)/bin/invctl" INVCTL_TEST_SEQUENCES=$(SEQUENCES) INVCTL_TEST_SEED=$(SEED) GOGC=400 CGO_ENABLED=0 \
		$(GO) test -count=1 -vet=off -p 3 -timeout 0 -v -run '^TestSequences$$' ./backends/opennebula ./backends/vsphere ./backends/xenorchestra

lint: $(LINT)
	@unformatted=$$(gofmt -l cmd spec backends engine); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	$(GO) vet -tags $(TAGS) ./...
	$(LINT) run --build-tags $(TAGS) ./...

$(LINT):
	GOBIN="$(CURDIR)/bin" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

# Prints the tables of docs/performance.md. All is built first, so that no compiler runs beside a measurement.
bench:
	@CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS)' -o bin/bench/ ./cmd/invctl ./backends/vsphere/internal/bench/floor ./backends/internal/bench/meter ./backends/internal/bench/offline
	@$(if $(filter vsphere,$(BENCH)),CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS) -X $(SLOW_DECODER)' -o bin/bench/invctl-govmomi ./cmd/invctl)
	@set -e; for name in $(filter-out offline,$(BENCH)); do CGO_ENABLED=0 $(GO) build -o bin/bench/$$name ./backends/$$name/internal/bench; done
	@$(if $(filter offline,$(BENCH)),CGO_ENABLED=0 $(GO) test -c -o bin/bench/ ./engine)
	@set -e; for name in $(BENCH); do bin/bench/$$name $(BENCHFLAGS); done

dist:
	rm -rf dist
	@set -e; for target in $(TARGETS); do \
		os=$${target%-*}; name=invctl-$(VERSION)-$$target; \
		echo "$$name"; mkdir -p "dist/$$name"; cp README.md CHANGELOG.md "dist/$$name"; \
		GOOS=$$os GOARCH=$${target#*-} $(BUILD) -o "dist/$$name/" ./cmd/invctl; \
		tar -C dist -czf "dist/$$name.tar.gz" "$$name"; rm -r "dist/$$name"; \
	done
	cd dist && if command -v sha256sum >/dev/null; then sha256sum *.tar.gz; else shasum -a 256 *.tar.gz; fi > SHA256SUMS

clean:
	rm -rf bin dist
