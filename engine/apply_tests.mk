# The tests of apply make these calls fail, or stand in for them. See engine/tests/apply/mishaps.c.
APPLY_TESTS_WRAP := malloc calloc reallocarray strdup strndup arena_take arena_copy \
	openat fstatat faccessat mkdirat symlinkat unlinkat renameat renameat2 write pwrite ftruncate \
	fchown fchmod fgetxattr fsetxattr fremovexattr fsync syncfs close flock tree_list fd_random \
	geteuid usleep clock_gettime say git_run confine_call record_append_open \
	record_append_through record_append_event record_append_commit record_append_close
$(OUT)/tests/apply: UNIT_LIBS += $(APPLY_TESTS_WRAP:%=-Wl,--wrap=%)
# Rows leave out the members that are zero.
$(OUT)/obj/engine/tests/apply/%.o: WARNINGS += -Wno-missing-field-initializers
