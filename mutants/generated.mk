MUTANT_PROGRAMS = $(sort $(shell sed -n 's/^program = "\([^"]*\)".*/\1/p' mutants/generated/sets.toml))

.PHONY: mutants-generated mutants-generated-flags
mutants-generated: test-packages ## Mutate the parsers and the policy (SEED=, COUNT=, SHARD=i/n, FILES=)
	@+$(SUBMAKE) $(MUTANT_PROGRAMS:%=build/tests/%)
	@+$(SUBMAKE) VARIANT=asan $(MUTANT_PROGRAMS:%=build/asan/tests/%)
	@CC='$(CC)' $(PYTHON) -m mutants.generated --jobs=$(JOBS) $(SEED:%=--seed=%) \
		$(COUNT:%=--count=%) $(SHARD:%=--shard=%) $(FILES)

# For generated/bench.py, which compiles and links each mutant without make.
mutants-generated-flags:
	@printf '%s\n' '$(CC)' '$(ENGINE_CPPFLAGS)' '$(ENGINE_LIBS)'
