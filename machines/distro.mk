.PHONY: distro-check
distro-check: ## As root: the README and the package in Debian 12, 13 and testing (ONLY=, FAILED=1, FRESH=1)
	@netns-lab/packages machines
	@$(PYTHON) -m machines.distro $(if $(FRESH),--fresh) $(if $(FAILED),--failed) $(ONLY)
