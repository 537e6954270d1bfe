# The program in other forms: for arm64, as a Debian package, and static.

# `make cross-arm64` builds $(BUILD)/arm64/wallprof on an x86-64 machine, against Debian's arm64
# packages in the cache. GOALS="deb static" makes other things than the program.
ARM64_GUEST_PACKAGES := bash busybox-static coreutils dash grep mount python3-pytest \
	python3-pytest-timeout sed util-linux
ARM64_PACKAGES := $(sort $(ARM64_GUEST_PACKAGES) \
	$(filter-out dpkg-dev systemtap-%,$(shell grep -ohE '^[a-z0-9.+-]+-dev' packages/build.txt)))
ARM64_ROOT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/wallprof/arm64/root
ARM64_STAMP := $(ARM64_ROOT)/packages-$(firstword $(shell echo $(ARM64_PACKAGES) | cksum))
ARM64_MAKE = $(MAKE) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc SYSROOT=$(ARM64_ROOT) \
	HELP_FROM=$(BUILD)/wallprof

ifdef SYSROOT
override CC += --sysroot=$(SYSROOT)
endif

.PHONY: cross-arm64 test-vm-arm64
cross-arm64: $(ARM64_STAMP) $(BUILD)/wallprof
	+$(ARM64_MAKE) $(or $(GOALS),all)

test-vm-arm64: cross-arm64
	+$(ARM64_MAKE) c-workloads stack-workloads
	@/usr/bin/python3 -B tests/vm/run.py --build $(BUILD)/arm64 --only arm64 -- $(TESTS)

$(ARM64_STAMP):
	scripts/arm64-root $(ARM64_ROOT) $(ARM64_PACKAGES)
	touch $@

# `make deb` builds $(BUILD)/wallprof_VERSION_ARCH.deb, and needs no root.
VERSION := $(shell sed -n 's/.*WALLPROF_VERSION "\(.*\)"/\1/p' src/base/version.h)
MAINTAINER ?= $(shell git log -1 --format='%an <%ae>' 2>/dev/null)
DEB_ARCH = $(if $(filter aarch64,$(ARCH)),arm64,amd64)
DEB_OUT ?= $(BUILD)
DEB_TREE = $(BUILD)/deb/debian/wallprof

.PHONY: deb
deb: all
	@test -n "$(MAINTAINER)" || { echo 'make deb: no git history to take the maintainer' \
		'from; hint: add MAINTAINER="Name <address>"' >&2; exit 1; }
	rm -rf $(BUILD)/deb
	+$(MAKE) install DESTDIR=$(DEB_TREE) PREFIX=/usr ZSH_FUNCTIONS=zsh/vendor-completions
	$(OBJCOPY) --strip-all --remove-section=.comment $(DEB_TREE)/usr/bin/wallprof
	VERSION=$(VERSION) MAINTAINER="$(MAINTAINER)" DEB_HOST_ARCH=$(DEB_ARCH) SYSROOT=$(SYSROOT) \
		packaging/make-deb $(BUILD)/deb "$(DEB_OUT)"

# `make static` links $(BUILD)/static/wallprof, which needs no other file, from the ordinary objects.
# Only the sources that test for WALLPROF_STATIC are compiled again.
STATIC_SOURCES := $(shell grep -rl --include='*.c' WALLPROF_STATIC src)
STATIC_OBJECTS = $(STATIC_SOURCES:%.c=$(BUILD)/static/%.o) \
	$(filter-out $(STATIC_SOURCES:%.c=$(BUILD)/obj/%.o),$(OBJECTS))
STATIC_LIBS = -Wl,--start-group $(LIBS) -lbz2 -Wl,--end-group

.PHONY: static
static: $(BUILD)/static/wallprof

$(BUILD)/static/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -DWALLPROF_STATIC -c -o $@ $<

# The terminals that `top` knows without a host's terminfo, in the form that TERMINFO takes.
$(BUILD)/static/src/top/screen/terminfo.o: $(BUILD)/gen/terminals.inc
$(BUILD)/gen/terminals.inc:
	@mkdir -p $(@D)
	for type in linux screen tmux vt100 xterm; do \
		entry=$$(infocmp -0 -q -Q2 $$type) && echo "{ \"$$type\", \"$$entry\" }," || exit; \
	done > $@

# The linker warns of each use of name look-ups, which src/base/static_libc.c has made safe.
$(BUILD)/static/wallprof: $$(STATIC_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections -o $@ $^ $(STATIC_LIBS) \
		2> $@.log || { cat $@.log >&2; exit 1; }
