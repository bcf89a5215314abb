MUTANT_PROGRAMS = $(sort $(shell sed -n 's/^program = "\([^"]*\)".*/\1/p' mutants/generated/sets.toml))
MUTANT_CHOICE = $(SEED:%=--seed=%) $(COUNT:%=--count=%) $(SHARD:%=--shard=%) $(FILES)

.PHONY: mutants-generated mutants-enforcement mutants-generated-flags
mutants-generated: test-packages ## Mutate the parsers and the policy (SEED=, COUNT=, SHARD=i/n, FILES=)
	@+$(SUBMAKE) $(MUTANT_PROGRAMS:%=build/tests/%)
	@+$(SUBMAKE) VARIANT=asan $(MUTANT_PROGRAMS:%=build/asan/tests/%)
	@CC='$(CC)' $(PYTHON) -m mutants.generated parsers --jobs=$(JOBS) $(MUTANT_CHOICE)

# Tests spend much of their time waiting, so twice as many run as there are processors.
mutants-enforcement: COUNT ?= 250
mutants-enforcement: mutants-ready ## Mutate the wall, the doors, the signer and apply (the same, and PATIENCE=)
	@$(PYTHON) -m mutants.generated enforcement --jobs=$$((2 * $(JOBS))) $(PATIENCE:%=--patience=%) \
		$(MUTANT_CHOICE)

# For scratch.py, which compiles a mutant without make.
mutants-generated-flags:
	@printf '%s\n' '$(CC) $(ENGINE_CPPFLAGS)'
