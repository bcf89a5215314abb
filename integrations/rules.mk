# What the tests of the integrations need beyond Debian's packages. Without it, they are skipped.
MCP_CLIENT := @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/client@2.6.0

test test-asan test-binary coverage: build/mcp-client/tried build/actionlint.tried

build/mcp-client/tried: integrations/rules.mk | test-packages
	@mkdir -p $(@D)
	@timeout 180 npm install --prefix $(@D) --silent --no-save --no-package-lock --ignore-scripts \
		--no-audit --no-fund $(MCP_CLIENT) || echo "Cannot install $(MCP_CLIENT); remove $(@D) to try again" >&2
	@touch $@

build/actionlint.tried:
	@mkdir -p $(@D)
	@command -v actionlint >/dev/null || ! command -v micromamba >/dev/null || \
		timeout 180 micromamba create -q -y -p $(CURDIR)/build/actionlint -c conda-forge actionlint \
		>/dev/null || echo "Cannot install actionlint; remove $@ to try again" >&2
	@touch $@
