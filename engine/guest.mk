# The guest's init is static, so no variant's flags apply to it, and it has objects of its own.
GUEST_SOURCES := $(wildcard engine/vm/guest/*.c) $(addprefix engine/,\
	$(addprefix base/,buf.c channel.c cursor.c err.c fd.c files.c path_text.c say.c \
		strings.c text.c tree.c) \
	vm/frame.c policy/address.c path/socket_address.c \
	$(addprefix wall/,init.c init_protocol.c listeners.c) vm/commands.c vm/link.c)
GUEST_OBJECTS = $(GUEST_SOURCES:%.c=$(OUT)/obj/guest/%.o)

$(OUT)/obj/guest/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $@"
	@$(CC) $(ENGINE_CPPFLAGS) $(PLAIN_CFLAGS) -ffunction-sections -MMD -MP -c -o $@ $<

$(OUT)/postern-guest: $(GUEST_OBJECTS)
	@echo "  LINK  $@"
	@$(CC) -static -s -Wl,--gc-sections -o $@ $^

# The rounds of changes need no guest, so the unit tests run them.
GUEST_TESTED_OBJECTS = $(addprefix $(OUT)/obj/engine/vm/guest/,changes.o sent.o)
$(OUT)/tests/vm: $(GUEST_TESTED_OBJECTS)

-include $(GUEST_OBJECTS:.o=.d) $(GUEST_TESTED_OBJECTS:.o=.d)
