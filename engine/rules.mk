# VARIANT picks the flags and the folder: release builds in build/, any other in build/VARIANT/.
VARIANT ?= release
OUT ?= $(if $(filter release,$(VARIANT)),build,build/$(VARIANT))

WARNINGS := -Wall -Wextra -Werror -Wconversion -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wimplicit-fallthrough -Wswitch-enum
# Our tables leave fields zero. Newer versions of clang warn of that in rows where gcc does not.
CLANG_WARNINGS := -Wno-missing-field-initializers
WARNINGS += $(if $(findstring clang,$(CC)),$(CLANG_WARNINGS))
# Before version 16, clang refuses to zero variables; it has no warning for a jump past one.
GCC_ONLY = $(if $(findstring clang,$(CC)),,-ftrivial-auto-var-init=zero -Wjump-misses-init)
# Some distributions' compilers fortify by default, so every file asks for it and fails alike.
HARDENING = -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -fstack-protector-strong \
	-fstack-clash-protection $(GCC_ONLY)
# For whatever is built in one way only: static programs, and those of the lab and the checks.
PLAIN_CFLAGS = -std=gnu17 -D_GNU_SOURCE -O2 $(WARNINGS) $(HARDENING)
FLAGS_release = -O2 -g $(HARDENING)
# Fortified calls would hide their accesses from the sanitizer. Its reports need only line numbers.
FLAGS_asan := -O1 -g1 -U_FORTIFY_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer

# Debian 12 has llhttp only as C sources; later distributions have a library.
LLHTTP_SOURCES := $(if $(wildcard /usr/include/llhttp.h),,$(wildcard /usr/share/llhttp/*.c))
LLHTTP_OBJECTS = $(LLHTTP_SOURCES:/usr/share/llhttp/%.c=$(OUT)/obj/llhttp/%.o)
LLHTTP_INCLUDE := $(if $(LLHTTP_SOURCES),-isystem /usr/share/include/llhttp)

ENGINE_CPPFLAGS = -std=gnu17 -D_GNU_SOURCE -Iengine $(LLHTTP_INCLUDE) $(CPPFLAGS)
ENGINE_CFLAGS = $(FLAGS_$(VARIANT)) -fPIE -ffunction-sections -fdata-sections $(CFLAGS)
ENGINE_LDFLAGS = -pie -Wl,-z,relro,-z,now,--as-needed,--gc-sections,--build-id $(LDFLAGS)

# Every program is offered every library and, by --as-needed, loads only those that it calls.
ENGINE_LIBS := $(if $(LLHTTP_SOURCES),,-lllhttp) -lnftnl -lmnl -levent_core -lcares \
	-lcjson -lsodium -lnettle -lnghttp2 -lssl -lcrypto -lcurl -larchive -lpsl -lz -lm

# engine/FOLDER/main_NAME.c is the helper program postern-NAME; engine/cli/main.c is postern.
FILTER_COMPILER := engine/wall/compile_filters.c engine/confine/permitted.c
ENGINE_SOURCES := $(filter-out engine/tests/% engine/vm/guest/% $(FILTER_COMPILER),$(wildcard engine/*/*.c engine/*/*/*.c))
ENGINE_MAINS := $(wildcard engine/*/main.c engine/*/main_*.c)
ENGINE_OBJECTS = $(patsubst %.c,$(OUT)/obj/%.o,$(filter-out $(ENGINE_MAINS),$(ENGINE_SOURCES)))
ENGINE_ARCHIVE = $(OUT)/obj/libpostern.a
program_of = $(OUT)/$(subst _,-,$(patsubst main%.c,postern%,$(notdir $(1))))
PROGRAMS = $(foreach main,$(ENGINE_MAINS),$(call program_of,$(main))) $(OUT)/postern-guest

# engine/tests/FOLDER/*.c is the Criterion program tests/FOLDER. All of them link support/.
UNIT_SOURCES := $(wildcard engine/tests/*/*.c)
UNIT_FOLDERS := $(filter-out support,$(sort $(notdir $(patsubst %/,%,$(dir $(UNIT_SOURCES))))))
UNIT_PROGRAMS = $(UNIT_FOLDERS:%=$(OUT)/tests/%)

# Criterion finds tests through sections that nothing refers to.
UNIT_LIBS := -Wl,--no-gc-sections -lcriterion

# Criterion's macros are slow to optimise. The engine that the tests link keeps its own flags.
$(OUT)/obj/engine/tests/%.o: FLAGS_release = -Og -g1 $(HARDENING)
$(OUT)/obj/engine/tests/%.o: FLAGS_asan += -O0

.PHONY: all unit-programs
all: $(PROGRAMS) ## Build build/postern and its helper programs
unit-programs: $(UNIT_PROGRAMS)

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(ENGINE_CPPFLAGS) $(WARNINGS) $(ENGINE_CFLAGS) -MMD -MP -c -o $@ $<

$(OUT)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(LLHTTP_INCLUDE) $(ENGINE_CFLAGS) -w -c -o $@ $<

# A cross build sets CC_FOR_BUILD, because the compiler of the filters runs on this machine.
FILTER_CC = $(or $(CC_FOR_BUILD),$(CC) $(CPPFLAGS)) -Iengine $(PLAIN_CFLAGS)
machine_of = $(firstword $(subst -, ,$(shell $(1) -dumpmachine)))
FILTER_TARGET = $(if $(CC_FOR_BUILD),$(filter-out $(call machine_of,$(CC_FOR_BUILD)),$(call machine_of,$(CC))))

$(OUT)/obj/filters.o: $(FILTER_COMPILER) $(addprefix engine/wall/,refusals.c refusals.h filters.h) \
		$(addprefix engine/confine/,helpers.h permitted.h)
	@mkdir -p $(@D)
	@echo "  BPF   $@"
	@$(FILTER_CC) -o $(@D)/compile-filters $(filter %.c,$^) -lseccomp
	@$(@D)/compile-filters $(FILTER_TARGET) >$(@D)/filters.c
	@$(CC) $(ENGINE_CPPFLAGS) $(WARNINGS) $(ENGINE_CFLAGS) -c -o $@ $(@D)/filters.c

# A thin archive: it keeps whole paths, so two folders may each have a file of one name.
$(ENGINE_ARCHIVE): $(ENGINE_OBJECTS) $(LLHTTP_OBJECTS) $(OUT)/obj/filters.o
	@rm -f $@
	@$(AR) rcsTP $@ $^

define link_program
$(1): $(2) $(or $(4),$$(ENGINE_ARCHIVE))
	@mkdir -p $$(@D)
	@echo "  LINK  $$@"
	@$$(CC) $$(ENGINE_CFLAGS) $$(ENGINE_LDFLAGS) -o $$@ $$(filter %.o,$$^) $$(filter-out %.o,$$^) \
		$(3) $$(ENGINE_LIBS)
endef
$(foreach main,$(ENGINE_MAINS),\
	$(eval $(call link_program,$(call program_of,$(main)),$(OUT)/obj/$(main:.c=.o))))
$(foreach folder,$(UNIT_FOLDERS),$(eval $(call link_program,$(OUT)/tests/$(folder),\
	$(patsubst %.c,$(OUT)/obj/%.o,$(wildcard engine/tests/$(folder)/*.c engine/tests/support/*.c)),$$(UNIT_LIBS))))

-include $(patsubst %.c,$(OUT)/obj/%.d,$(ENGINE_SOURCES) $(UNIT_SOURCES))
