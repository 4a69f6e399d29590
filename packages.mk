# Installing, and making packages. docs/install.md describes both.

PREFIX ?= /usr/local
DIST ?= dist
PLATFORMS ?= $(HOST)
export PREFIX DESTDIR

HOST = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
SUPPORTED := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
TREES = $(addprefix .build/trees/,$(subst /,_,$(PLATFORMS)))

.PHONY: all install uninstall dist programs

all: build
	@$(MAKE) --no-print-directory .build/installable

programs: bin/upstream/gh
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# It is remade only when a source changes, so that `make && sudo make install` runs no Go as root.
# The slashes keep a folder from being taken for the target of that name.
.build/installable: $(shell find cmd/ internal/ deploy/ docs/ scripts/ tools/gh/ tools/notices/ ! -name '*[ :\#%]*') \
		$(wildcard *.md) go.mod go.sum Makefile packages.mk
	@command -v go >/dev/null || { echo 'Go is not on the PATH. For sudo, run make first, and then sudo make install.' >&2; exit 1; }
	@$(MAKE) --no-print-directory programs
	scripts/make-tree bin $@

install: .build/installable
	@.build/installable/install "$$PREFIX"

uninstall:
	@scripts/install-tree --uninstall "$$PREFIX"

dist:
	$(foreach other,$(filter-out $(SUPPORTED),$(PLATFORMS)),$(error PLATFORMS takes some of "$(SUPPORTED)", not $(other)))
	@$(MAKE) --no-print-directory $(TREES)
	scripts/make-packages '$(VERSION)' '$(DIST)' $(TREES)

.build/trees/%: PROGRAMS = $(if $(filter $(HOST),$(subst _,/,$*)),bin,.build/programs/$*)
.build/trees/%: CROSS = GOOS=$(firstword $(subst _, ,$*)) GOARCH=$(lastword $(subst _, ,$*))
.build/trees/%: programs
	@$(CROSS) $(MAKE) --silent $(PROGRAMS)/upstream/gh
	$(CROSS) go build -ldflags '$(LDFLAGS)' -o $(PROGRAMS)/ ./cmd/...
	scripts/make-tree $(PROGRAMS) $@
