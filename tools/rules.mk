# Targets that install packages build in a second make, which sees what was installed.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: lint
lint: ## Check format, static analysis, types and house rules (FILES="..." for a few)
	@tools/packages build lint
	@+$(SUBMAKE) -f tools/lint.make --keep-going --output-sync PYTHON=$(PYTHON) checks
	@echo "lint: clean"

# Whatever else the end-to-end tests or the matrix need built is a prerequisite of test-programs.
.PHONY: test test-asan test-programs test-packages
test-programs:
test-packages:
	@tools/packages build test $(if $(wildcard tools/packages.d/lab.*),lab)

test: test-packages ## Install what is missing, build, and run every test (ONLY="ID..." for some)
	@+$(SUBMAKE) all unit-programs
	@+$(SUBMAKE) VARIANT=asan unit-programs
	@tools/run-tests $(ONLY)

test-asan: test-packages ## Run the end-to-end tests against the sanitizer build
	@+$(SUBMAKE) VARIANT=asan all
	@tools/run-tests --variant asan --json build/results/tests-asan.json $(or $(ONLY),e2e:)
