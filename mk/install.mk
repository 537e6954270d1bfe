# `make install` and `make uninstall`, under $(DESTDIR)$(PREFIX).
# A cross build cannot run its own program, so HELP_FROM names a native one to describe the commands.
HELP_FROM ?= $(BUILD)/wallprof
SHARE = $(DESTDIR)$(PREFIX)/share
ZSH_FUNCTIONS ?= zsh/site-functions
MANUAL := README.md DEVELOPERS.md CHANGELOG.md $(shell find docs deploy -type f)

.PHONY: install uninstall
all: $(addprefix $(BUILD)/from-help/,man bash zsh)

$(BUILD)/from-help/%: packaging/%.in packaging/generate $(HELP_FROM)
	@mkdir -p $(@D)
	packaging/generate $* $(HELP_FROM) > $@

install: all
	install -D -m 755 $(BUILD)/wallprof "$(DESTDIR)$(PREFIX)/bin/wallprof"
	install -D -m 644 $(BUILD)/from-help/man "$(SHARE)/man/man1/wallprof.1"
	install -D -m 644 $(BUILD)/from-help/bash "$(SHARE)/bash-completion/completions/wallprof"
	install -D -m 644 $(BUILD)/from-help/zsh "$(SHARE)/$(ZSH_FUNCTIONS)/_wallprof"
	@for page in $(MANUAL); do \
		install -D -m 644 $$page "$(SHARE)/doc/wallprof/$$page" || exit; \
	done

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/wallprof" "$(SHARE)/man/man1/wallprof.1" \
		"$(SHARE)/bash-completion/completions/wallprof" "$(SHARE)/$(ZSH_FUNCTIONS)/_wallprof"
	rm -rf "$(SHARE)/doc/wallprof"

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
