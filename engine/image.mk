# The guest kernel's packages are downloaded once, outside the lab, into build/kernel. Tests that
# only need a kernel link their state's images/kernels to build/guest-kernels, made from them.
.PHONY: kernel-package
test-programs kernel-package: build/guest-kernels

build/kernel: | build/postern-tools
	@rm -rf $@.part
	@XDG_STATE_HOME=$(abspath $@.part) build/postern-tools image kernel --download $@.part/packages
	@mv -T $@.part/packages $@
	@rm -rf $@.part

build/guest-kernels: $(wildcard engine/wall/image/kernel*.c) | build/kernel build/postern-tools
	@rm -rf $@ $@.part
	@XDG_STATE_HOME=$(abspath $@.part) build/postern-tools image kernel --from build/kernel
	@chmod -R a+rX $@.part/postern/images/kernels
	@mv -T $@.part/postern/images/kernels $@
	@rm -rf $@.part
