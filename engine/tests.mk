$(UNIT_PROGRAMS): $(OUT)/obj/engine/tests/quick_start.o

# Criterion's macros are slow to optimise. The engine that the tests link keeps its own flags.
$(OUT)/obj/engine/tests/%.o: FLAGS_release = -Og -g1 $(HARDENING)
$(OUT)/obj/engine/tests/%.o: FLAGS_asan += -O0
