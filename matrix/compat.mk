CONDA_TOOLS := uv=0.12 pnpm=10 pre-commit

.PHONY: compat test-tools compat-tools
compat: compat-tools ## Run real programs and others' test suites behind the wall (ONLY="NAME...")
	@-+$(SUBMAKE) --keep-going build/agents/installed build/compat/os.test build/compat/http.test
	@$(PYTHON) -m matrix.compat $(ONLY)

test-tools: compat-tools ## Run real package managers in a box, cold and warm
	@netns-lab/run-tests e2e:box.long_tools

# What cannot be had makes counted skips.
compat-tools:
	@netns-lab/packages build lab
	@netns-lab/packages --if-offered compat
	@+$(SUBMAKE) all
	@-+$(SUBMAKE) --silent build/compat/tools/installed

build/compat/tools/installed: matrix/compat.mk
	@command -v micromamba >/dev/null || { echo "Without micromamba: no $(CONDA_TOOLS)"; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --override-channels \
		--channel conda-forge $(CONDA_TOOLS)
	@touch $@

build/compat/os.test: GO_PACKAGE := os
build/compat/http.test: GO_PACKAGE := net/http
build/compat/%.test: $(wildcard /usr/bin/go)
	go test -vet=off -c -o $@ $(GO_PACKAGE)
