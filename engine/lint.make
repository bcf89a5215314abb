# Run by `make lint`. Each check leaves a stamp in build/lint/, so only what changed is checked again.
include engine/rules.mk

STAMPS := build/lint
ALL := $(shell find $(or $(FILES),.) \( -name .git -o -path ./build -o -name node_modules \) -prune \
	-o -type f -print | sed 's|^\./||' | grep -v '^fuzz/\(seeds\|findings\)/\|[^[:alnum:]_./-]')
scripts_for = $(shell awk '/^.!.*$(1)/ { print FILENAME } { nextfile }' /dev/null $(ALL))

C_FILES := $(filter %.c %.h,$(ALL))
SHELL_FILES := $(sort $(filter %.sh,$(ALL)) $(call scripts_for,[\/ ](ba)?sh))
PYTHON_FILES := $(sort $(filter %.py,$(ALL)) $(call scripts_for,python))
TEST_FILES := $(foreach file,$(ALL),$(if $(findstring /tests/,$(file))$(filter test_%,$(notdir $(file))),$(file)))
TYPED_FILES := $(filter-out $(TEST_FILES),$(PYTHON_FILES))
TYPED_FOLDERS := $(sort $(foreach file,$(TYPED_FILES),$(firstword $(subst /, ,$(file)))))

stamp = @mkdir -p $(@D) && touch $@

.PHONY: checks
checks: $(C_FILES:%=$(STAMPS)/%.style) $(SHELL_FILES:%=$(STAMPS)/%.shellcheck) \
	$(if $(PYTHON_FILES),flake8) $(TYPED_FOLDERS:%=mypy-%) \
	$(patsubst %,$(STAMPS)/%.tidy,$(filter %.c,$(C_FILES))) \
	$(patsubst %,$(STAMPS)/%.padding,$(filter engine/%.c,$(filter-out $(TEST_FILES),$(C_FILES))))

$(STAMPS)/%.style: % .clang-format engine/house_rules.py
	@clang-format --dry-run --Werror $<
	@$(PYTHON) -S engine/house_rules.py $<
	$(stamp)

# The analyser's budget for a function is a tenth of its default. Criterion's macros would use all
# of it in every test, so tests get the other checks only.
TIDY_CPPFLAGS = $(ENGINE_CPPFLAGS) -I. -Ifuzz
$(STAMPS)/%.tidy: % .clang-tidy
	@mkdir -p $(@D)
	@clang $(TIDY_CPPFLAGS) -MM -MP -MT $@ -MF $@.d $<
	@clang-tidy --quiet $(if $(filter $<,$(TEST_FILES)),'--checks=-clang-analyzer-*') $< -- \
		$(TIDY_CPPFLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=22500
	$(stamp)

$(STAMPS)/%.padding: $(STAMPS)/%.tidy engine/padding_check.py
	@gcc $(ENGINE_CPPFLAGS) -w -ftrivial-auto-var-init=zero -fdump-tree-lower=$@.dump -S -o /dev/null $*
	@touch $@.dump && $(PYTHON) -S engine/padding_check.py $* <$@.dump && rm $@.dump
	$(stamp)

$(STAMPS)/%.shellcheck: %
	@shellcheck --external-sources $<
	$(stamp)

.PHONY: flake8
flake8: $(STAMPS)/flake8$(if $(FILES),-selection)
$(STAMPS)/flake8: $(PYTHON_FILES) .flake8
	@$(PYTHON) -m flake8 $(if $(filter .flake8,$?),$(PYTHON_FILES),$?)
	$(stamp)
$(STAMPS)/flake8-selection:
	@$(PYTHON) -m flake8 $(PYTHON_FILES)

# A change in one module can break another, so mypy's own cache stands in for stamps.
mypy-%:
	@MYPYPATH=netns-lab $(PYTHON) -m mypy --strict --scripts-are-modules --follow-imports=silent \
		--no-error-summary --cache-dir=$(STAMPS)/mypy/$* $(filter $* $*/%,$(TYPED_FILES))

-include $(wildcard $(C_FILES:%=$(STAMPS)/%.tidy.d))
