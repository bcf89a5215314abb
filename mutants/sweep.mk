FAULT_PROGRAMS := build/faults/tracer build/faults/job build/faults/allocator.so

build/faults/tracer: FAULT_LIBS := -lseccomp
build/faults/allocator.so: FAULT_LIBS := -shared -fPIC
build/faults/tracer: mutants/sweep/tracer.c mutants/sweep/marker.h
build/faults/job: mutants/sweep/job.c
build/faults/allocator.so: mutants/sweep/allocator.c mutants/sweep/marker.h
$(FAULT_PROGRAMS):
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(PLAIN_CFLAGS) -o $@ $< $(FAULT_LIBS)

test-programs: $(FAULT_PROGRAMS)

.PHONY: faults
faults: test-packages ## Fail each allocation and system call in turn (ONLY=prefix, SEED=, ALL=1)
	@+$(SUBMAKE) $(if $(POSTERN),,all) lab-programs $(FAULT_PROGRAMS)
	@$(PYTHON) -m mutants.sweep $(if $(SEED),--seed $(SEED)) $(if $(ALL),--all) $(ONLY)
