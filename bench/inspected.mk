.PHONY: bench-inspect
bench-inspect: ## Time inspected TLS beside direct TLS and nginx as a reverse proxy
	@tools/packages build lab
	@+$(SUBMAKE) all
	@mkdir -p "$${RESULTS_DIR:-build/results}"
	@netns-lab/run --share "$${RESULTS_DIR:-build/results}" --env RESULTS_DIR \
		$(PYTHON) -m bench.inspected
