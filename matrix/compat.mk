.PHONY: compat
compat: ## Run real clients behind the wall, with and without proxy variables (ONLY="CLIENT...")
	@netns-lab/packages build lab compat
	@+$(SUBMAKE) all
	@$(PYTHON) -m matrix.compat $(ONLY)

.PHONY: test-tools
test-tools: ## Run real package managers in a box, cold and warm (LAB_TOOLS=FOLDER:... adds to PATH)
	@netns-lab/packages build lab compat
	@+$(SUBMAKE) all
	@netns-lab/run-tests e2e:box.long_tools
