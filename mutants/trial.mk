.PHONY: mutants-map mutants-ready mutants-try
mutants-map: ## Record the lines that each test runs, for mutants-try (ONLY="ID...")
	@netns-lab/packages build lab coverage
	@netns-lab/packages --if-offered test
	@$(PYTHON) -m mutants.trial.measure $(ONLY)

# A test that fails on the coverage build leaves the map usable.
mutants-ready: test-packages
	@+$(SUBMAKE) all unit-programs test-programs
	@+$(SUBMAKE) VARIANT=asan unit-programs
	@+test -e build/test-map.json || { echo "Mapping the tests, once: this runs all of them"; \
		$(SUBMAKE) mutants-map || test -e build/test-map.json; }

mutants-try: $(if $(PATCH),mutants-ready) ## See whether any test catches a diff (PATCH=FILE)
	$(if $(PATCH),,$(error name a -p1 diff: make mutants-try PATCH=FILE))
	@$(PYTHON) -m mutants.trial '$(PATCH)'
