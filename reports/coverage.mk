# Postern's processes are confined, have no environment, and end by _exit, exec or SIGKILL. So their
# counters live in a file that is mapped at start-up (%c), whose path is compiled in.
FLAGS_coverage := -O1 -w -fcoverage-mapping -mllvm -runtime-counter-relocation \
	-fprofile-update=atomic -fprofile-instr-generate=$(CURDIR)/build/coverage-profiles/%m%c.profraw
ifeq ($(VARIANT),coverage)
CC := clang
# No counter leaves a VM. This is never run: it makes the guest's lines count, as not run.
all: $(OUT)/guest-lines
$(OUT)/guest-lines: $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard engine/vm/guest/*.c)) $(ENGINE_ARCHIVE)
	@$(CC) $(ENGINE_CFLAGS) $(ENGINE_LDFLAGS) -o $@ $^ $(ENGINE_LIBS)
endif

.PHONY: coverage
coverage: ## Measure the lines that the tests run, by folder
	@netns-lab/packages build lab coverage
	@netns-lab/packages --if-offered test
	@+$(SUBMAKE) VARIANT=coverage all unit-programs
	@$(PYTHON) -m reports.coverage $(ONLY)
