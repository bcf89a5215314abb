$(UNIT_PROGRAMS): $(OUT)/obj/engine/tests/quick_start.o

# A sanitizer's report needs only line numbers.
FLAGS_asan += -g1

# Criterion's macros are slow to optimise. The engine that the tests link keeps its own flags.
$(OUT)/obj/engine/tests/%.o: FLAGS_release := -g -Wjump-misses-init
$(OUT)/obj/engine/tests/%.o: FLAGS_asan += -O0
