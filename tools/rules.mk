# Targets that install packages build in a second make, which sees what was installed.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: lint
lint: ## Check format, static analysis, types and house rules (FILES="..." for a few)
	@tools/packages build lint
	@+$(SUBMAKE) -f tools/lint.make --keep-going --output-sync PYTHON=$(PYTHON) checks
	@echo "lint: clean"
