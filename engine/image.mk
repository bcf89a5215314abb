# Init again, for a box whose root is an image. No sanitizer links statically, so none is used.
STATIC_INIT_SOURCES := $(addprefix engine/wall/,main_init.c init.c init_protocol.c) \
	$(addprefix engine/base/,buf.c channel.c cursor.c err.c fd.c strings.c text.c)
STATIC_INIT_OBJECTS = $(STATIC_INIT_SOURCES:%.c=$(OUT)/obj/static-init/%.o)
PROGRAMS += $(OUT)/postern-init-static
all: $(OUT)/postern-init-static

$(OUT)/obj/static-init/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(ENGINE_CPPFLAGS) $(PLAIN_CFLAGS) -fPIE -ffunction-sections -MMD -MP -c -o $@ $<

$(OUT)/postern-init-static: $(STATIC_INIT_OBJECTS)
	@echo "  LINK  $@"
	@$(CC) -static-pie -Wl,-z,relro,-z,now,--gc-sections -o $@ $^

-include $(STATIC_INIT_OBJECTS:.o=.d)

# The guest kernel's packages are downloaded once, outside the lab, into build/kernel. Tests that
# only need a kernel link their state's images/kernels to build/guest-kernels, made from them.
.PHONY: kernel-package
kernel-package: build/guest-kernels
test-programs: $(if $(wildcard /usr/bin/apt-get build/kernel),build/guest-kernels)

build/kernel: | build/postern-tools
	@rm -rf $@.part
	@XDG_STATE_HOME=$(abspath $@.part) build/postern-tools image kernel --download $@.part/packages
	@mv -T $@.part/packages $@
	@rm -rf $@.part

build/guest-kernels: $(wildcard engine/image/kernel/*.c) | build/kernel build/postern-tools
	@rm -rf $@ $@.part
	@XDG_STATE_HOME=$(abspath $@.part) build/postern-tools image kernel --from build/kernel
	@chmod -R a+rX $@.part/postern/images/kernels
	@mv -T $@.part/postern/images/kernels $@
	@rm -rf $@.part
