.PHONY: mutants mutants-check
mutants: test-packages ## Plant each fault and see its test fail (ONLY="ID or topic...")
	@+$(SUBMAKE) all unit-programs test-programs
	@$(PYTHON) -m mutants.planted $(if $(MUTANT_SECONDS),--seconds=$(MUTANT_SECONDS)) $(ONLY)

mutants-check: test-packages ## Check only that each planted fault applies and builds
	@+$(SUBMAKE) all unit-programs test-programs
	@$(PYTHON) -m mutants.planted --check $(ONLY)
