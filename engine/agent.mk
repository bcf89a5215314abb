# The shipped profiles become strings in the program. See engine/agent/find.c.
SHIPPED_PROFILES := $(sort $(wildcard engine/agent/profiles/*.toml))
$(ENGINE_ARCHIVE): $(OUT)/obj/profiles.o

$(OUT)/obj/profiles.o: $(SHIPPED_PROFILES) engine/agent/profiles
	@mkdir -p $(@D)
	@echo "  TEXT  $@"
	@{ echo 'const char *const shipped_profiles[][2] = {'; \
	   for file in $(SHIPPED_PROFILES); do \
		echo "{ \"$$(basename $$file .toml)\","; sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $$file; echo '},'; \
	   done; echo '{ 0 } };'; } >$(@D)/profiles.c
	@$(CC) $(ENGINE_CPPFLAGS) $(WARNINGS) $(ENGINE_CFLAGS) -c -o $@ $(@D)/profiles.c
