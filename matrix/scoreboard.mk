.PHONY: scoreboard
scoreboard: ## Harm done and work allowed, beside other sandboxes (SANDBOX=NAME or FILE, ROW=)
	@netns-lab/packages build lab scoreboard
ifneq ($(filter guard box,$(or $(SANDBOX),box)),)
	@+$(SUBMAKE) all
endif
ifneq ($(filter bubblewrap srt codex,$(or $(SANDBOX),srt)),)
	-@netns-lab/packages peers
	-@$(MAKE) -sk build/peers/node_modules/.bin/srt build/peers/node_modules/.bin/codex
endif
	@$(PYTHON) -m matrix.scoreboard --jobs $(JOBS) $(foreach row,$(ROW),--row '$(row)') $(SANDBOX)
