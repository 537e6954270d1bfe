# Sources that the build writes, and files that it builds into the program.

# The table of system calls, from the headers of the target architecture. BPF programs need it too.
GENERATED += $(BUILD)/gen/syscalls.inc
$(BPF_SOURCES:%.c=$(BUILD)/obj/%.o): | $(BUILD)/gen/syscalls.inc

$(BUILD)/gen/syscalls.inc: scripts/syscall-table
	@mkdir -p $(@D)
	$< $(CC) > $@

# presets/NAME.preset is built into the program, as one initialiser of { name, text } each.
PRESETS := $(sort $(wildcard presets/*.preset))
GENERATED += $(BUILD)/gen/presets.inc

$(BUILD)/gen/presets.inc: $(PRESETS) presets
	@mkdir -p $(@D)
	for file in $(PRESETS); do \
		echo "{ \"$$(basename $$file .preset)\","; \
		sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' $$file; \
		echo '},'; \
	done > $@

# The pprof writer's messages are generated from their description.
PROTOC_C ?= protoc-c
PPROF_MESSAGES := $(BUILD)/gen/render/export/pprof.pb-c

LIBS += -lprotobuf-c
SOURCES += $(PPROF_MESSAGES).c
GENERATED += $(PPROF_MESSAGES).h

$(PPROF_MESSAGES).c $(PPROF_MESSAGES).h &: src/render/export/pprof.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --proto_path=src --c_out=$(BUILD)/gen $<

# The HTML report's page, less its data, which src/render/html/html.c appends.
$(BUILD)/gen/web/viewer.html: scripts/bundle-viewer src/render/web/palette.css src/render/web/viewer \
		$(wildcard src/render/web/viewer/* src/render/web/viewer/*/*)
	@mkdir -p $(@D)
	scripts/bundle-viewer > $@

# The compiler does not list the files that EMBED() of base/embed.h reads, so find them here.
ALL_CPPFLAGS += -I$(BUILD)/gen

EMBED_USES := $(shell grep -rH --include='*.c' '^EMBED' src | sed -E 's/\.c:[^"]*"([^"]*)".*/:\1/')

# embed_dependency(source without .c, embedded path)
embed_dependency = $(BUILD)/obj/$1.o $(BUILD)/asan/$1.o $(BUILD)/fuzz/obj/$1.o: \
	$(or $(wildcard $2),$(BUILD)/gen/$2)
$(foreach use,$(EMBED_USES),$(eval \
	$(call embed_dependency,$(firstword $(subst :, ,$(use))),$(lastword $(subst :, ,$(use))))))
