.PHONY: bench-workspace
bench-workspace: ## Time a box's start on a large checkout, beside cp -a
	@tools/packages build test bench
	@+$(SUBMAKE) all
	@netns-lab/run $(PYTHON) -m bench.workspace
