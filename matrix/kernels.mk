KERNELS = $(PYTHON) -m matrix.kernels $(GUEST:%=--guest %) $(if $(AGAIN),--again)

.PHONY: matrix-kernels test-kernels
matrix-kernels: ## The matrix on Debian's kernel, emulated, on x86-64 and arm64 (GUEST=, WALL=, AS=, ROW=)
	@netns-lab/packages build kernels
	@$(KERNELS) matrix $(WALL:%=--wall %) $(AS:%=--user %) $(foreach row,$(ROW),--row '$(row)')

test-kernels: ## The tests that depend most on the kernel, in the same guests (GUEST=, ONLY=)
	@netns-lab/packages build kernels
	@$(KERNELS) tests $(ONLY:%=--test %)
