.PHONY: mutants-map mutants-try
mutants-map: ## Record the lines that each test runs, for mutants-try (ONLY="ID...")
	@netns-lab/packages build lab test coverage
	@$(PYTHON) -m mutants.trial.measure $(ONLY)

mutants-try: test-packages ## See whether any test catches a diff (PATCH=FILE)
	$(if $(PATCH),,$(error name a -p1 diff: make mutants-try PATCH=FILE))
	@+$(SUBMAKE) all unit-programs test-programs
	@$(PYTHON) -m mutants.trial '$(PATCH)'
