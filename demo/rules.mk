.PHONY: demo
demo: ## Install what is missing, build, and watch Postern work in the lab
	@tools/packages build lab
	@+$(SUBMAKE) all
	@netns-lab/run python3 -m demo
