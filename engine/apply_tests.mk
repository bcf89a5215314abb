# The tests of apply make these calls fail, or stand in for them. See engine/tests/apply/mishaps.c.
APPLY_TESTS_WRAP := malloc calloc reallocarray strdup strndup arena_take arena_copy \
	openat fstatat faccessat mkdirat symlinkat unlinkat renameat renameat2 write pwrite ftruncate \
	fchown fchmod fgetxattr fsetxattr fremovexattr fsync syncfs close flock tree_list fd_random \
	geteuid usleep clock_gettime say git_run confine_call record_append_open \
	record_append_through record_append_event record_append_commit record_append_close
$(OUT)/tests/apply: UNIT_LIBS += $(APPLY_TESTS_WRAP:%=-Wl,--wrap=%)

# The tests of a box's workspace, commits and plan use the same rig. See workspace/stand_ins.c.
WORKSPACE_TESTS_WRAP := $(APPLY_TESTS_WRAP) access fstat fstatfs mknodat prlimit tree_has \
	inotify_add_watch child_end child_fork child_succeeds child_run confine_run confine_end \
	program_start collector_ask attachment_ask journal_event landlock_probe scope_start \
	secrets_of secrets_source_files secrets_settle secrets_check_tree secrets_check_file \
	box_root_add_system box_root_hide_closed box_home_furnish box_check_command box_open_image \
	box_use_image box_drop_image box_meter_start box_meter_why box_cgroup_make box_cgroup_join \
	box_cgroup_kills box_cgroup_remove
$(OUT)/tests/workspace: $(addprefix $(OUT)/obj/engine/tests/apply/,rig.o mishaps.o)
$(OUT)/tests/workspace: UNIT_LIBS += $(ENGINE_ARCHIVE) $(WORKSPACE_TESTS_WRAP:%=-Wl,--wrap=%)
$(OUT)/obj/engine/tests/workspace/%.o: WARNINGS += -Wno-missing-field-initializers
# Rows leave out the members that are zero.
$(OUT)/obj/engine/tests/apply/%.o: WARNINGS += -Wno-missing-field-initializers
