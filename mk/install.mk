# `make install` and `make uninstall`, under $(DESTDIR)$(PREFIX).
# A cross build cannot run its own program, so HELP_FROM names a native one to describe the commands.
HELP_FROM ?= $(BUILD)/wallprof
SHARE = $(DESTDIR)$(PREFIX)/share
ZSH_FUNCTIONS ?= zsh/site-functions
MANUAL := $(wildcard README.md docs/* deploy/*)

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
