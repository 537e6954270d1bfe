# `make cross-arm64` builds $(BUILD)/arm64/wallprof on an x86-64 machine, against Debian's arm64
# packages in the cache. GOALS="deb static" makes other things than the program.
ARM64_GUEST_PACKAGES := bash busybox-static coreutils dash grep mount python3-pytest \
	python3-pytest-timeout sed util-linux
ARM64_PACKAGES := $(sort $(ARM64_GUEST_PACKAGES) \
	$(filter-out dpkg-dev systemtap-%,$(shell grep -ohE '^[a-z0-9.+-]+-dev' packages/build*.txt)))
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
