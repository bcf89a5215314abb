# Each bench-NAME target of this folder is a part of `make bench`, and ONLY=NAME picks it.
BENCH_PARTS := $(shell sed -n 's/^bench-\([a-z-]*\):.*/\1/p' bench/*.mk)
BENCH_ROWS = $(filter-out $(BENCH_PARTS),$(ONLY))
BENCH_TARGETS = $(if $(ONLY),$(if $(BENCH_ROWS),side-by-side),side-by-side) \
	$(addprefix bench-,$(if $(ONLY),$(filter $(BENCH_PARTS),$(ONLY)),$(BENCH_PARTS)))

build/bench/load: bench/load.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) -std=gnu17 -D_GNU_SOURCE -O2 $(WARNINGS) -o $@ $<

test-programs: build/bench/load

.PHONY: bench side-by-side
bench: ## Measure beside bubblewrap, tinyproxy and no sandbox (ONLY="ROW..." ROUNDS=N)
	@tools/packages build lab bench
	@+$(SUBMAKE) all build/bench/load
	@+status=0; for target in $(BENCH_TARGETS); do \
		$(MAKE) --no-print-directory $$target || status=1; done; exit $$status

side-by-side:
	@mkdir -p $(RESULTS)
	@netns-lab/run --disk /var/tmp --share $(abspath $(RESULTS)) \
		--env RESULTS_DIR=$(abspath $(RESULTS)) $(PYTHON) -m bench.side_by_side \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(SEED),--seed $(SEED)) $(BENCH_ROWS)
