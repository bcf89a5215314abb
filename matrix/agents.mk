AGENT_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0

.PHONY: agents
agents: ## Run Claude Code, Codex and Gemini CLI in boxes, against stand-in models (needs npm)
	@netns-lab/packages build agents
	@+$(SUBMAKE) all build/agents/installed
	@$(PYTHON) -m matrix.agents $(ONLY)

# Without install scripts, none of the agents' code runs outside the lab.
build/agents/installed: matrix/agents.mk
	@command -v npm >/dev/null || { echo "make agents needs npm, with Node 20 or later" >&2; exit 2; }
	@mkdir -p $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-package-lock --no-audit --no-fund \
		--loglevel error $(AGENT_PACKAGES)
	@touch $@
