# The pprof writer's messages are generated from their description.
PROTOC_C ?= protoc-c
PPROF_MESSAGES := $(BUILD)/gen/render/export/pprof.pb-c

LIBS += -lprotobuf-c
SOURCES += $(PPROF_MESSAGES).c
GENERATED += $(PPROF_MESSAGES).h

$(PPROF_MESSAGES).c $(PPROF_MESSAGES).h &: src/render/export/pprof.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --proto_path=src --c_out=$(BUILD)/gen $<

# Synthetic captures in the end-to-end tests start from the real writer's schema.
workloads: $(BUILD)/workloads/blank_capture

$(BUILD)/workloads/blank_capture: $(BUILD)/obj/tests/programs/blank_capture.o $(BUILD)/libwallprof.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
