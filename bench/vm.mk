build/bench/bare_init: bench/bare_init.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(PLAIN_CFLAGS) -static -s -o $@ $<

.PHONY: bench-vm
bench-vm: bench-programs ## Time the VM wall's start and downloads, beside QEMU alone
	@netns-lab/packages --if-offered test
	@+$(SUBMAKE) -s kernel-package build/bench/bare_init
	@$(call bench_part,vm,$(ONLY))
