# Targets that install packages build in a second make, which sees what was installed.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
RESULTS = $(or $(RESULTS_DIR),build/results)

.PHONY: lint
lint: ## Check format, static analysis, types and house rules (FILES="..." for a few)
	@netns-lab/packages build lint
	@+$(SUBMAKE) -f engine/lint.make --keep-going --output-sync PYTHON=$(PYTHON) checks
	@+$(if $(FILES),true,$(SUBMAKE) core)
	@echo "lint: clean"

# Whatever else the end-to-end tests or the matrix need built is a prerequisite of test-programs.
.PHONY: test test-sanitizers test-asan test-binary test-programs test-packages
test-programs: lab-programs
test-packages:
	@netns-lab/packages build lab
	@netns-lab/packages --if-offered test
	@# Each of some hundreds of labs would compile them anew.
	@$(PYTHON) -m compileall -q netns-lab/lab netns-lab/harness matrix

test: test-packages ## Install what is missing, build, and run the tests (ONLY="ID..." for some)
	@+$(SUBMAKE) all $(if $(ONLY),,test-programs) unit-programs
	@netns-lab/run-tests $(ONLY)

# Apart from `test`, because this second build and run take nearly as long again.
test-sanitizers: test-packages ## Run the unit tests and the fuzzers' past findings under ASan and UBSan
	@+$(SUBMAKE) VARIANT=asan unit-programs fuzz-programs
	@netns-lab/run-tests --json $(RESULTS)/tests-sanitizers.json fuzz: unit-asan:

test-asan: test-packages ## Run the end-to-end tests against the sanitizer build
	@+$(SUBMAKE) VARIANT=asan all
	@netns-lab/run-tests --variant asan --json $(RESULTS)/tests-asan.json $(or $(ONLY),e2e:)

# The tests that need only a binary, for `make review POSTERN=path`.
test-binary: test-packages
	@netns-lab/run-tests --json $(RESULTS)/tests.json e2e: matrix:
