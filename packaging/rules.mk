PREFIX ?= /usr/local
DEB_DIR ?= build
PLACE = $(PYTHON) packaging/place.py --prefix='$(PREFIX)' --destdir='$(DESTDIR)'

.PHONY: install uninstall deb deb-of-programs package-check
install: $(PROGRAMS) ## Install the programs, the manual and completion (PREFIX=, DESTDIR=)
	@$(PLACE) install $(PROGRAMS)

uninstall: ## Remove what make install put there (PREFIX=, DESTDIR=)
	@$(PLACE) uninstall

deb: ## Install what is missing, and build a Debian package in build/
	@netns-lab/packages build deb
	@+$(SUBMAKE) deb-of-programs

deb-of-programs: $(PROGRAMS)
	@$(PLACE) --folder='$(DEB_DIR)' $(if $(LLHTTP_SOURCES),--with-llhttp) deb $(PROGRAMS)

package-check: ## Clone, build, install and package, then run each with the clone gone
	@netns-lab/packages build lab deb package-check
	@netns-lab/packages --if-offered test
	@netns-lab/run --env PYTHONPATH=netns-lab:packaging/tests/e2e $(PYTHON) -B -m unittest -v from_clone
