BENCH_PARTS := decision inspect live mediator verify wireguard workspace
BENCH_ROWS = $(filter-out $(BENCH_PARTS),$(ONLY))
BENCH_CHOSEN = $(if $(ONLY),$(if $(BENCH_ROWS),main) $(filter $(BENCH_PARTS),$(ONLY)),main $(BENCH_PARTS))
CODEX_PACKAGE := @openai/codex@0.177.3

bench_part = $(PYTHON) -m bench $(1) $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(SEED),--seed $(SEED)) \
	$(if $(CORES),--cores $(CORES)) $(2)
bench_packages = $(if $(NO_SUDO),,netns-lab/packages build lab $(1) ||) $(PYTHON) -m bench.unpack $(1)

build/bench/load: bench/load.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(PLAIN_CFLAGS) -o $@ $<

test-programs: build/bench/load

$(eval $(call link_program,$(OUT)/bench/decision,$(OUT)/obj/bench/decision.o))
-include $(OUT)/obj/bench/decision.d

build/peers/node_modules/.bin/codex:
	@mkdir -p build/peers
	npm install --silent --no-package-lock --ignore-scripts --prefix build/peers $(CODEX_PACKAGE)

.PHONY: bench bench-programs bench-peers bench-compare $(BENCH_PARTS:%=bench-%)
bench-programs:
	@$(call bench_packages,bench)
	@+$(SUBMAKE) -s all build/bench/load build/bench/decision

bench: bench-programs ## Measure beside bubblewrap, tinyproxy and no sandbox (ONLY= ROUNDS= CORES= NO_SUDO=1)
	@status=0; $(foreach part,$(BENCH_CHOSEN),\
		$(call bench_part,$(part),$(if $(filter main,$(part)),$(BENCH_ROWS))) || status=1;) exit $$status

bench-compare: ## Say whether the results of `make bench` agree with the published ones
	@$(PYTHON) -m bench.compare

bench-decision: ## Time a decision among 10 and among 100,000 rules
bench-inspect: ## Time inspected TLS beside direct TLS and nginx as a reverse proxy
bench-mediator: ## Time a connection with and without the mediator of older kernels
bench-verify: ## Time the verifier on a million records, beside sha256sum
bench-wireguard: ## Time a download through a tunnel, beside the same WireGuard used plainly
bench-live: ## Time an edit through a live box on a large checkout
bench-workspace: ## Time a box on a large checkout, beside cp -a
$(BENCH_PARTS:%=bench-%): bench-programs
	@$(call bench_part,$(@:bench-%=%),$(ONLY))

bench-peers: bench-programs ## Install srt, the Codex sandbox and pasta, and measure beside them
	@$(call bench_packages,bench-peers)
	-@$(MAKE) -sk build/peers/node_modules/.bin/srt build/peers/node_modules/.bin/codex
	@$(call bench_part,peers,$(ONLY))
