# Each folder keeps its own targets in .mk files. A target followed by "## text" shows in `make help`.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
# AS= chooses the matrix's user. Left alone, it is make's name for the assembler.
ifeq ($(origin AS),default)
AS :=
endif
export PYTHONPATH := $(CURDIR)/netns-lab
export PYTHONDONTWRITEBYTECODE := 1

include engine/rules.mk
include $(filter-out engine/rules.mk,$(wildcard */*.mk))

.PHONY: help clean
help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(filter %Makefile %.mk,$(MAKEFILE_LIST)) | \
		sort | awk -F '\t' '{ printf "  make %-18s %s\n", $$1, $$2 }'

clean: ## Remove all that was built
	rm -rf build
