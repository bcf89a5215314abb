LAB_PROGRAMS := $(patsubst netns-lab/programs/%.c,build/lab/%,$(wildcard netns-lab/programs/*.c))

.PHONY: lab lab-programs
all lab-programs: $(LAB_PROGRAMS)

# Renamed into place, because several labs may start, and build, at once.
build/lab/%: netns-lab/programs/%.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(PLAIN_CFLAGS) -o $@.$$$$ $< && mv $@.$$$$ $@

lab: ## Open a shell in the lab, a private internet with no uplink
	@netns-lab/packages build lab
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@netns-lab/run
