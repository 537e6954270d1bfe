# `make install-compat` also installs a symlink for each BCC tool, which shadows BCC's own.
COMPAT_DIR = $(DESTDIR)$(PREFIX)/bin
BCC_TOOLS = $(sort $(shell sed -n 's/^REGISTER_TOOL.\([a-z_]*\),.*/\1/p' src/bcc/tools/*.c))

.PHONY: install-compat uninstall-compat
install-compat: install
	@for name in $(BCC_TOOLS); do \
		link="$(COMPAT_DIR)/$$name"; \
		if [ "$$(readlink "$$link")" = wallprof ]; then continue; fi; \
		if [ -e "$$link" ] || [ -L "$$link" ]; then \
			echo "$$link exists and is not wallprof's: left as it is" >&2; \
		else \
			ln -sv wallprof "$$link" || exit; \
		fi; \
	done

uninstall: uninstall-compat
uninstall-compat:
	@for name in $(BCC_TOOLS); do \
		link="$(COMPAT_DIR)/$$name"; \
		if [ "$$(readlink "$$link")" = wallprof ]; then rm -v "$$link"; fi; \
	done
