.PHONY: stress
stress: ## Floods, stalls, lies and kills, in the lab (ONLY="PREFIX..." SCALE=0.05 SEED=N)
	@netns-lab/packages build lab stress
	@+$(SUBMAKE) -s all build/bench/load
	@$(PYTHON) -m bench.stress $(if $(SCALE),--scale $(SCALE)) $(if $(SEED),--seed $(SEED)) $(ONLY)
