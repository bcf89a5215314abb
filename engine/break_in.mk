# A copy of the programs in which an attacker takes over each helper once it is confined.
BREAK_IN_OBJECTS = $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard engine/tests/confine/stand_in/*.c))
BREAK_IN_LINK := -Wl,--wrap=confine_enter,--wrap=handover_receive,--wrap=order_get
break_in_program_of = $(OUT)/break-in/$(notdir $(call program_of,$(1)))

$(foreach main,$(ENGINE_MAINS),$(eval $(call link_program,$(call break_in_program_of,$(main)),\
	$(OUT)/obj/$(main:.c=.o) $(BREAK_IN_OBJECTS),$$(BREAK_IN_LINK) -s)))

.PHONY: break-in-programs
break-in-programs: $(foreach main,$(ENGINE_MAINS),$(call break_in_program_of,$(main)))

-include $(BREAK_IN_OBJECTS:.o=.d)
