# `make bench` runs every bench/bench_NAME.py. ONLY=NAME or ONLY=NAME.SECTION picks some, and
# QUICK=1 makes fewer and shorter runs. bench/NAME.c becomes build/bench/NAME.
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/*.c))

.PHONY: bench bench-programs
bench-programs: all workloads $(BENCH_PROGRAMS)

bench: bench-programs
	@WALLPROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/lib scripts/as-root \
		/usr/bin/python3 bench/run.py $(if $(QUICK),--quick) $(ONLY)

bench_libs_empty_hooks := -lbpf

$(BUILD)/bench/%: bench/%.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -Itests/workloads -o $@ $< $(bench_libs_$*)
