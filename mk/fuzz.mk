# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer for FUZZ_SECONDS; ONLY="NAME..." picks
# some. The same targets are linked into a unit test, which replays their seeds and regressions.
FUZZ_SECONDS ?= 60
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SOURCES := $(filter-out %/libfuzzer.c,$(wildcard tests/fuzz/*.c))
FUZZ_CFLAGS := -std=gnu11 -O1 -g -MD -MP -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -Wno-gnu
# For a process that is only a fuzzer's input, tests/fuzz/ answers in place of these functions.
FUZZ_WRAPS := $(patsubst %,-Xlinker --wrap=%,process_vm_readv module_find_symbol unwind_user \
	python_minor_version unwinder_frame_at unwinder_next_module unwinder_find_generated)

FUZZ_SEEDS := $(addprefix $(BUILD)/fuzz/seeds/,dwarf.so debug-frame.so no-index.so mini.so \
	zstd.so zlib-gnu.so split.so)
fuzz_seed_debug-frame.so := -fno-asynchronous-unwind-tables -fno-unwind-tables -gdwarf-4
fuzz_seed_no-index.so := -Wl,--no-eh-frame-hdr -g0

.PHONY: fuzz
fuzz: $(BUILD)/fuzz/fuzzer $(FUZZ_SEEDS)
	@WALLPROF_BUILD=$(BUILD) scripts/fuzz $(FUZZ_SECONDS) $(or $(ONLY),$(FUZZ_NAMES))

.SECONDEXPANSION:
$(BUILD)/fuzz/fuzzer: $$(patsubst %.c,$(BUILD)/fuzz/obj/%.o,tests/fuzz/libfuzzer.c $(FUZZ_SOURCES) \
		tests/unit/lib/capture_builder.c \
		$$(filter-out src/cli/% src/bcc/% src/triage/%,$$(SOURCES)))
	$(CLANG) $(FUZZ_CFLAGS) $(FUZZ_WRAPS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/fuzz/obj/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(ALL_CPPFLAGS) $(FUZZ_CFLAGS) -c -o $@ $<

$(BUILD)/fuzz/seeds/%.so: tests/fuzz/seeds/library.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -shared -fPIC -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro \
		$(fuzz_seed_$(@F)) -o $@ $<

$(BUILD)/fuzz/seeds/zstd.so $(BUILD)/fuzz/seeds/zlib-gnu.so: $(BUILD)/fuzz/seeds/dwarf.so
	$(OBJCOPY) --compress-debug-sections=$(basename $(@F)) $< $@

# Its split unit is moved away from where the skeleton says, so that only the fuzzer's is found.
$(BUILD)/fuzz/seeds/split.so: tests/fuzz/seeds/library.c
	@mkdir -p $(@D)
	$(CC) -O2 -gdwarf-4 -gsplit-dwarf -fPIC -c -o $(@D)/split.o $<
	mv $(@D)/split.dwo $(@D)/split.seed.dwo
	dwp -o $(@D)/split.seed.dwp $(@D)/split.seed.dwo
	$(CC) -shared -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro -o $@ $(@D)/split.o

$(BUILD)/fuzz/seeds/mini.so: $(BUILD)/fuzz/seeds/no-index.so
	xz -0 --check=none --stdout $< > $@.xz
	$(OBJCOPY) --strip-all --add-section .gnu_debugdata=$@.xz --add-gnu-debuglink=$< $< $@

# Formats and runtimes register themselves, so nothing would pull them out of the archive.
fuzz_link = $(CC) $(CFLAGS) $(FUZZ_WRAPS) $(LDFLAGS) -o $@ -Wl,--whole-archive $^ \
	-Wl,--no-whole-archive $(LIBS) -lcmocka
FUZZ_REPLAY := $(FUZZ_SOURCES:.c=.o) tests/unit/test_fuzz_targets.o

$(BUILD)/unit/test_fuzz_targets: $(FUZZ_REPLAY:%=$(BUILD)/obj/%) $(BUILD)/libwallprof.a | $(FUZZ_SEEDS)
	@mkdir -p $(@D)
	$(fuzz_link)

$(BUILD)/unit-asan/test_fuzz_targets: $(FUZZ_REPLAY:%=$(BUILD)/asan/%) $(BUILD)/libwallprof-asan.a \
		| $(FUZZ_SEEDS)
	@mkdir -p $(@D)
	$(fuzz_link) $(SANITIZE)

-include $(shell find $(BUILD)/fuzz/obj -name '*.d' 2>/dev/null)
