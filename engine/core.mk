# The core links and works with nothing from the folders above it.
CORE_FOLDERS := base confine wire policy record signer path wall doors job
CORE_MAINS := $(foreach folder,$(CORE_FOLDERS),$(filter engine/$(folder)/%,$(ENGINE_MAINS)))
CORE_OBJECTS = $(foreach folder,$(CORE_FOLDERS),$(filter $(OUT)/obj/engine/$(folder)/%,$(ENGINE_OBJECTS)))
core_program_of = $(OUT)/core/$(notdir $(call program_of,$(1)))
CORE_PROGRAMS = $(OUT)/core/postern $(foreach main,$(CORE_MAINS),$(call core_program_of,$(main)))

$(OUT)/obj/libcore.a: $(CORE_OBJECTS) $(LLHTTP_OBJECTS) $(OUT)/obj/filters.o
	@rm -f $@
	@$(AR) rcsTP $@ $^

$(eval $(call link_program,$(OUT)/core/postern,$(OUT)/obj/engine/core_guard.o,,$(OUT)/obj/libcore.a))
$(foreach main,$(CORE_MAINS),$(eval $(call link_program,$(call core_program_of,$(main)),\
	$(OUT)/obj/$(main:.c=.o),,$(OUT)/obj/libcore.a)))

.PHONY: core
core: $(CORE_PROGRAMS) all lab-programs ## Link a guard from the core alone, try it, and count each program's lines
	@netns-lab/packages lab
	@$(PYTHON) engine/core_check.py $(OUT) $(CORE_FOLDERS)

-include $(OUT)/obj/engine/core_guard.d
