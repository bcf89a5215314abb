.PHONY: machine-check
machine-check: ## As root: the package in an emulated Debian with systemd, KVM, podman and Kubernetes (ONLY=, FAILED=1)
	@netns-lab/packages build machines
	@+$(SUBMAKE) kernel-package
	@$(PYTHON) -m machines $(MACHINES:%=--jobs %) $(if $(AGAIN),--again) \
		$(if $(FAILED),--failed) $(ONLY)

.PHONY: image
image: ## As root: an OCI image with Postern and git, in build/postern-image.tar (PACKAGES=)
	@netns-lab/packages machines
	@$(PYTHON) -m machines.image $(PACKAGES)
