FAULT_PROGRAMS := build/faults/tracer build/faults/job build/faults/allocator.so

build/faults/tracer: FAULT_LIBS := -lseccomp
build/faults/allocator.so: FAULT_LIBS := -shared -fPIC
build/faults/tracer: faults/tracer.c faults/marker.h
build/faults/job: faults/job.c
build/faults/allocator.so: faults/allocator.c faults/marker.h
$(FAULT_PROGRAMS):
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(PLAIN_CFLAGS) -o $@ $< $(FAULT_LIBS)

test-programs: $(FAULT_PROGRAMS)

.PHONY: faults
faults: test-packages ## Fail each allocation and system call in turn (ONLY=prefix, SEED=, ALL=1)
	@+$(SUBMAKE) $(if $(POSTERN),,all) lab-programs $(FAULT_PROGRAMS)
	@$(PYTHON) -m faults.sweep $(if $(SEED),--seed $(SEED)) $(if $(ALL),--all) $(ONLY)
