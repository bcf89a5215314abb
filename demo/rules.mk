DEMO := build/demo
DEMO_RECORDING := $(DEMO)/story.json

# Only what the page calls is linked. That needs libc alone, and no file, clock or socket.
WASM_CC ?= clang
WASM_FLAGS := --target=wasm32-wasi --sysroot=/usr -Os
WASM_SOURCES := demo/page/engine.c engine/cli/inquiry.c engine/learn/learn.c \
	$(wildcard engine/policy/*.c engine/policy/*/*.c engine/learn/draft*.c engine/wire/toml*.c) \
	$(patsubst %,engine/base/%.c,arena buf cursor disguise err map path_text strings text)
WASM_OBJECTS := $(WASM_SOURCES:%.c=$(DEMO)/obj/%.o)

$(DEMO)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "  WASM  $@"
	@$(WASM_CC) $(WASM_FLAGS) -std=gnu17 -D_GNU_SOURCE -Iengine $(WARNINGS) $(CLANG_WARNINGS) \
		-MMD -MP -c -o $@ $<

# The stack comes first, so that an overflow traps and does not run into the data.
$(DEMO)/engine.wasm: $(WASM_OBJECTS)
	@echo "  LINK  $@"
	@$(WASM_CC) $(WASM_FLAGS) -mexec-model=reactor -o $@ $^ \
		-Wl,--strip-all,--stack-first,-z,stack-size=1048576

-include $(WASM_OBJECTS:.o=.d)

.PHONY: demo demo-recording demo-page demo-page-check demo-picture
demo: ## Install what is missing, build, and watch Postern work in the lab (PAUSE=1 waits)
	@netns-lab/packages build lab demo
	@+$(SUBMAKE) all
	@netns-lab/run python3 -m demo $(if $(PAUSE),--pause)

demo-recording:
	@netns-lab/packages build lab demo
	@+$(SUBMAKE) all
	@mkdir -p $(DEMO)
	@netns-lab/run python3 -m demo --record $(DEMO_RECORDING) >$(DEMO)/story.txt || \
		{ tail -n 20 $(DEMO)/story.txt; exit 1; }

demo-page: demo-recording ## Build build/demo/index.html: the demo's runs, and a policy to try
	@netns-lab/packages demo-page
	@+$(SUBMAKE) $(DEMO)/engine.wasm
	@$(PYTHON) -m demo.page $(DEMO_RECORDING) $(DEMO)/engine.wasm $(DEMO)/index.html

demo-page-check: demo-page ## Test that page in Chromium, and its engine against the native one
	@netns-lab/packages demo-check
	@$(PYTHON) -m demo.check $(DEMO) $(if $(SEED),--seed $(SEED))

demo-picture: demo-recording ## Draw docs/demo.svg again from a run of the demo
	@$(PYTHON) -m demo.picture $(DEMO_RECORDING) docs/demo.svg
