# tests/workloads/NAME.c becomes build/workloads/NAME, built as distributions build programs.
WORKLOAD_CFLAGS := -O2 -g -fomit-frame-pointer -D_GNU_SOURCE -pthread -Wall -Wextra -Werror
WORKLOADS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))
ifdef SYSROOT
# The probes are tested only natively.
WORKLOADS := $(filter-out %/timed_calls %/timed_vectors,$(WORKLOADS))
endif

.PHONY: workloads c-workloads
workloads: c-workloads
c-workloads: $(WORKLOADS)

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -o $@ $<

# Synthetic captures in the end-to-end tests start from the real writer's schema.
workloads: $(BUILD)/workloads/blank_capture

$(BUILD)/workloads/blank_capture: $(BUILD)/obj/tests/programs/blank_capture.o $(BUILD)/libwallprof.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# The tests build their other Go programs themselves, which a guest cannot.
$(BUILD)/workloads/calls_c: tests/workloads/go/calls_c.go
	CGO_ENABLED=1 GOCACHE=$(abspath $(BUILD))/go-cache GOPROXY=off GOROOT= \
		/usr/bin/go build -buildvcs=false -o $@ $<

# examples/DIR/NAME.c becomes build/examples/DIR/NAME, without frame pointers. Only inlining is
# off, as functions this small would otherwise leave little of a stack.
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*/*.c))
EXAMPLE_CFLAGS := -O2 -g -fomit-frame-pointer -fno-inline -fno-optimize-sibling-calls \
	-D_GNU_SOURCE -pthread

.PHONY: examples
examples: $(EXAMPLES)

$(BUILD)/examples/%: examples/%.c $(wildcard examples/*/*.h)
	@mkdir -p $(@D)
	$(CC) $(EXAMPLE_CFLAGS) $(WARNINGS) -o $@ $<
