# fuzz/targets/NAME.c is the program fuzz/NAME: in build/afl/ for AFL++, in build/asan/ for replay.
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(sort $(basename $(notdir $(wildcard fuzz/targets/*.c))))
FLAGS_afl := $(FLAGS_asan) -w

.PHONY: fuzz fuzz-replay fuzz-programs
fuzz: ## Fuzz each parser with AFL++ (FUZZ_SECONDS=300 each, FUZZ_TARGETS="NAME...", JOBS=)
	@netns-lab/packages build fuzz
	@+AFL_QUIET=1 $(SUBMAKE) VARIANT=afl CC=afl-clang-fast fuzz-programs
	@$(PYTHON) -m fuzz.campaign --seconds=$(FUZZ_SECONDS) --jobs=$(JOBS) $(FUZZ_TARGETS)

fuzz-replay: ## Replay the seeds and past findings under ASan and UBSan, without AFL++
	@netns-lab/packages build
	@+$(SUBMAKE) VARIANT=asan fuzz-programs
	@$(PYTHON) -m fuzz.replay $(FUZZ_TARGETS)

fuzz-programs: $(FUZZ_TARGETS:%=$(OUT)/fuzz/%)

$(OUT)/obj/fuzz/%.o: ENGINE_CPPFLAGS += -I. -Ifuzz
$(foreach name,$(FUZZ_TARGETS),$(eval $(call link_program,$(OUT)/fuzz/$(name),\
	$(OUT)/obj/fuzz/targets/$(name).o $(OUT)/obj/fuzz/main.o)))

-include $(wildcard $(OUT)/obj/fuzz/*.d $(OUT)/obj/fuzz/targets/*.d)
