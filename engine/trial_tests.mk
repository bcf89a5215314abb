# These tests share one rig, and put stand-ins in place of the functions that they list.
TRIAL_KIT = $(OUT)/obj/engine/tests/support/trial/kit.o
TRIAL_FOLDERS := agent base cli config control image job secrets vm wireguard
STAND_INS_agent := agent_put_file agent_furnish secrets_check_file secrets_source_files
STAND_INS_cli := isatty tcgetpgrp child_run control_call control_stream mcp_tools_call mcp_tools_stop \
	workspace_path_of agent_recall latest_run commits_list saved_read_summary snapshot_take \
	snapshot_open_saved $(addprefix changes_,are_unapplied name_leftovers hold_ignored_work is_box \
	settle say_ignored say_omitted)
STAND_INS_control := $(addprefix command_,launch pump abandon time_out caller_is_done end) \
	job_new_ticket job_send journal_event journal_send
STAND_INS_image := $(addprefix curl_easy_,init reset cleanup setopt getinfo perform) getaddrinfo \
	freeaddrinfo own_addresses_refresh login_find image_assemble layer_apply
STAND_INS_secrets := source_read reading_start reading_finish trust_read trust_equip confine_calls \
	confine_end job_new_ticket job_send journal_event journal_send
STAND_INS_vm := $(addprefix box_root_,place add_system hide_closed) vm_plan_mounts \
	vm_plan_surroundings landlock_probe image_disk image_kernel_find wall_start wall_await \
	wall_stop job_stop job_send job_leave_user job_take_ending_signal journal_event confine_remove
STAND_INS_job := filter_answer capture_count_udp freezer_freeze freezer_thaw signals_follow_stop \
	event_base_loop
STAND_INS_wireguard := namespaces_fork namespaces_map_to_root kernel_link_make go_link_make \
	link_bring_up confine_enter confine_start path_serve relay_start \
	resolver_new lookup_start lookup_result dial_direct

$(TRIAL_FOLDERS:%=$(OUT)/tests/%): $(TRIAL_KIT)
$(foreach folder,$(TRIAL_FOLDERS),\
	$(eval $(OUT)/tests/$(folder): UNIT_LIBS += $(STAND_INS_$(folder):%=-Wl,--wrap=%)))
TRIAL_OBJECTS = $(addsuffix /%.o,$(TRIAL_FOLDERS:%=$(OUT)/obj/engine/tests/%))
$(TRIAL_OBJECTS): ENGINE_CPPFLAGS += -DWITH_TRIAL_KIT
# Rows leave out the members that are zero.
$(TRIAL_OBJECTS): WARNINGS += -Wno-missing-field-initializers
-include $(TRIAL_KIT:.o=.d)
