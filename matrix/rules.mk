PROBE_SOURCES := $(wildcard matrix/probe/*.c)
MATRIX = $(PYTHON) -m matrix $(foreach row,$(ROW),--row '$(row)')
SRT_PACKAGE := @anthropic-ai/sandbox-runtime@0.0.78

.PHONY: matrix matrix-peers matrix-programs row-programs probe
test-programs: row-programs
row-programs: build/matrix/probe break-in-programs

build/matrix/probe: $(PROBE_SOURCES) matrix/probe/probe.h
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(PLAIN_CFLAGS) -o $@ $(PROBE_SOURCES)

matrix-programs:
	@netns-lab/packages build lab
	@netns-lab/packages --if-offered test
	@+$(SUBMAKE) all row-programs $(if $(filter vm,$(WALL)),kernel-package)

matrix: matrix-programs ## Try every way out, each with a control (WALL=, AS=, ROW=, SANDBOX=)
ifdef SANDBOX
	@$(MATRIX) --sandbox '$(SANDBOX)'
else
	@status=0; for user in $(or $(AS),ordinary $(if $(filter vm,$(WALL)),,root)); do \
		$(MATRIX) $(addprefix --wall=,$(or $(WALL),net files)) --user $$user || status=1; \
	done; exit $$status
endif

build/peers/node_modules/.bin/srt:
	@mkdir -p build/peers
	npm install --silent --no-package-lock --ignore-scripts --prefix build/peers $(SRT_PACKAGE)

matrix-peers: matrix-programs ## The same rows with no sandbox, with bubblewrap and with srt
	@netns-lab/packages --if-offered peers
	-@$(MAKE) --no-print-directory build/peers/node_modules/.bin/srt
	@for sandbox in none bubblewrap srt; do $(MATRIX) --sandbox $$sandbox || exit; done

# Through the environment, so that make and the shell leave the reviewer's text as it is.
probe: export PROBE_COMMAND := $(value CMD)
probe: export PROBE_FLAGS := $(value FLAGS)
probe: matrix-programs ## Run CMD="..." in the lab with and without the wall (FLAGS=, WALL=)
	@mkdir -p build/probe
	@netns-lab/run python3 -m matrix.own_program --captures build/probe --wall $(or $(WALL),net) \
		--flags="$$PROBE_FLAGS" -- "$$PROBE_COMMAND"

.PHONY: test-commits
test-commits: test-packages ## A job's commits in rarer kinds of repository
	@+$(SUBMAKE) all
	@netns-lab/run-tests e2e:changes.long_commits

.PHONY: test-live
test-live: test-packages ## A burst of 10,000 files each way through a live box
	@+$(SUBMAKE) all
	@netns-lab/run-tests e2e:live.long_live

.PHONY: test-model
test-model: test-packages ## Random histories of a user and boxes lose no work (SEED=, COUNT=, BOXES=)
	@+$(SUBMAKE) $(if $(POSTERN),,all) lab-programs
	@$(PYTHON) engine/tests/changes/model --jobs $(JOBS) $(if $(SEED),--seed $(SEED)) \
		$(if $(COUNT),--count $(COUNT)) $(if $(BOXES),--boxes $(BOXES))

.PHONY: test-vm
test-vm: test-packages ## The tests that boot a VM each, beyond the one in `make test`
	@+$(SUBMAKE) all kernel-package
	@netns-lab/run-tests --json $(RESULTS)/tests-vm.json e2e:vm.booted_vm

.PHONY: test-wireguard
test-wireguard: matrix-programs ## A WireGuard path across a rekeying, behind a VM, and under the network's rows
	@+$(SUBMAKE) kernel-package
	@netns-lab/run-tests e2e:wireguard.long_tunnel
	@for wall in net files; do $(MATRIX) --wall $$wall --wireguard || exit; done
