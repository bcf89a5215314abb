.PHONY: reports publish-results review release-check
reports: ## Write HTML, Markdown and JUnit reports to build/reports/ (FROM=folder of results)
	@$(PYTHON) -m reports.generate $(if $(FROM),--from "$(FROM)")

publish-results: ## Copy fresh results to reports/results/ and rewrite the manual's figures
	@$(PYTHON) -m reports.generate --publish $(ONLY)

review: ## The evidence in under 20 minutes (POSTERN=path tests that binary)
release-check: ## Every check that a release must pass
review release-check: test-packages
	@+$(if $(POSTERN),,$(SUBMAKE) all)
	@$(PYTHON) -m reports.verdict $@
