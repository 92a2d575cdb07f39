GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X main.version=$(VERSION)
BUILD := CGO_ENABLED=0 $(GO) build -trimpath -ldflags '$(LDFLAGS)'
# For example: make test TESTFLAGS=-race
TESTFLAGS ?=
TAGS := openstacklab
LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)
TARGETS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64

.PHONY: build demo install test test-openstack lint bench dist clean

build:
	CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS)' -o bin/invctl ./cmd/invctl

demo: build
	@PATH="$(CURDIR)/bin:$$PATH" invctl sandbox vsphere -- sh examples/demo/demo.sh

install:
	CGO_ENABLED=0 $(GO) install -ldflags '$(LDFLAGS)' ./cmd/invctl

# Some tests build the binary themselves, which the test cache cannot see.
test:
	$(GO) test -count=1 -timeout 40m $(TESTFLAGS) ./...

test-openstack:
	backends/openstack/test-on-lab

lint: $(LINT)
	@unformatted=$$(gofmt -l cmd spec backends engine); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	$(GO) vet -tags $(TAGS) ./...
	$(LINT) run --build-tags $(TAGS) ./...

$(LINT):
	GOBIN="$(CURDIR)/bin" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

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
