# `make` builds build/wallprof and installs nothing; `./dev` installs what a build needs.
PREFIX ?= /usr/local
DESTDIR ?=
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell command -v bpftool || echo /usr/sbin/bpftool)
CFLAGS ?= -O2 -g
ARCH ?= $(shell $(CC) -dumpmachine | cut -d- -f1)

# Other flags bring other warnings, which must not stop a user's build.
WERROR ?= $(if $(filter file,$(origin CFLAGS)),-Werror)
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wstrict-prototypes -Wno-format-truncation
ALL_CPPFLAGS = -D_GNU_SOURCE -Isrc -iquote tests -isystem $(BUILD)/gen $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 $(WARNINGS) -fstack-protector-strong -MD -MP $(CFLAGS)
LIBS := -lbpf -ldw -lelf -lsqlite3 -ljansson -liberty -llzma -lunistring -lzstd -lz -lm -pthread

# Capstone finds where x86-64 instructions begin, so that a probe never lands inside one. The agent
# serves with libevent, and opens libcurl only when it pushes.
LIBS += -lcapstone -levent_extra -levent_core

# `wallprof top` draws with ncurses.
LIBS += -lncursesw -ltinfo

BPF_ARCH = $(if $(filter aarch64,$(ARCH)),arm64,x86)
# The time to load a program grows with its length.
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -fno-unroll-loops -g -Wall -Wextra -Wno-unused-parameter -Werror \
	-D__TARGET_ARCH_$(BPF_ARCH) -Isrc -I$(BUILD)/gen \
	-idirafter $(SYSROOT)/usr/include/$(ARCH)-linux-gnu

BPF_SOURCES := $(shell find src -name '*.bpf.c' | sort)
SOURCES := $(filter-out $(BPF_SOURCES),$(shell find src -name '*.c' | sort))
# src/bpf/NAME.bpf.c becomes "bpf/NAME.skel.h", which declares struct NAME_bpf.
GENERATED := $(BPF_SOURCES:src/%.bpf.c=$(BUILD)/gen/%.skel.h)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all clean

# Each part may add to LIBS, SOURCES and GENERATED, and bring targets of its own.
include $(sort $(wildcard mk/*.mk))

OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
SANITIZED_OBJECTS := $(filter-out %/cli/main.o,$(SOURCES:%.c=$(BUILD)/asan/%.o))

all: $(BUILD)/wallprof

$(BUILD)/wallprof: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/obj/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/%.skel.h: $(BUILD)/obj/src/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $(notdir $*)_bpf > $@

# Unit tests: tests/unit/AREA/test_NAME.c is one cmocka program, built plain and with sanitizers.
# The helpers in tests/unit/lib are linked into each.
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_SOURCES := $(wildcard tests/unit/test_*.c tests/unit/*/test_*.c)
UNIT_HELPERS := $(wildcard tests/unit/lib/*.c)
UNIT_NAMES := $(UNIT_SOURCES:tests/unit/%.c=%)

.PHONY: unit
unit: $(UNIT_NAMES:%=$(BUILD)/unit/%) $(UNIT_NAMES:%=$(BUILD)/unit-asan/%)

$(BUILD)/asan/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -c -o $@ $<

$(BUILD)/libwallprof.a: $(filter-out %/cli/main.o,$(OBJECTS)) $(UNIT_HELPERS:%.c=$(BUILD)/obj/%.o)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/libwallprof-asan.a: $(SANITIZED_OBJECTS) $(UNIT_HELPERS:%.c=$(BUILD)/asan/%.o)
	rm -f $@ && $(AR) rcsT $@ $^

# Runtimes register themselves, so nothing would pull them out of the archive.
RUNTIME_OBJECTS := $(patsubst %.c,%.o,$(filter src/runtime/%,$(SOURCES)))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(RUNTIME_OBJECTS:%=$(BUILD)/obj/%) \
		$(BUILD)/libwallprof.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/unit-asan/%: $(BUILD)/asan/tests/unit/%.o $(RUNTIME_OBJECTS:%=$(BUILD)/asan/%) \
		$(BUILD)/libwallprof-asan.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/wallprof-asan: $(SANITIZED_OBJECTS) $(BUILD)/asan/src/cli/main.o
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

clean:
	rm -rf $(BUILD)

# What is left of a BPF program that has moved would ask for its old source.
DEPENDENCIES := $(shell find $(BUILD)/obj $(BUILD)/asan $(BUILD)/static -name '*.d' 2>/dev/null)
-include $(filter-out %.bpf.d,$(DEPENDENCIES)) $(BPF_SOURCES:%.c=$(BUILD)/obj/%.d)
