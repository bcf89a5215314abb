.PHONY: bench-verify
bench-verify: test-packages ## Time the verifier on a million records, beside sha256sum
	@tools/packages bench-verify
	@+$(SUBMAKE) all lab-programs
	@mkdir -p $(RESULTS)
	@netns-lab/run --share $(abspath $(RESULTS)) --env RESULTS_DIR=$(abspath $(RESULTS)) \
		$(PYTHON) -B -m bench.verify
