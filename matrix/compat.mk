.PHONY: compat
compat: ## Run real clients behind the wall, with and without proxy variables (ONLY="CLIENT...")
	@netns-lab/packages build lab compat
	@+$(SUBMAKE) all
	@$(PYTHON) -m matrix.compat $(ONLY)
