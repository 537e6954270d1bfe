# Tests, linters and benchmarks.
.PHONY: test-programs e2e-programs tidy-inputs
test-programs: e2e-programs unit $(BUILD)/wallprof-asan
e2e-programs: all workloads examples node_modules/.package-lock.json

# `make tidy/FILE` is clang-tidy on one file.
# A smaller budget of paths a function keeps the analyzer to about a second a file.
TIDY_ANALYZER := -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=15000
TIDY := clang-tidy --quiet

tidy-inputs: $$(GENERATED)

tidy/%.bpf.c: tidy-inputs
	$(TIDY) $*.bpf.c -- $(BPF_CFLAGS) $(TIDY_ANALYZER)

tidy/%.c: tidy-inputs
	$(TIDY) $*.c -- $(ALL_CPPFLAGS) -Itests/workloads -std=gnu11 $(TIDY_ANALYZER)

tidy/%: tidy-inputs
	$(TIDY) $* -- -Itests/workloads -std=gnu++17 $(TIDY_ANALYZER)

# `make lint-js` checks the style and the JSDoc types of the JavaScript. Building needs no Node.
.PHONY: lint-js
lint-js: node_modules/.package-lock.json
	node_modules/.bin/eslint --max-warnings 0 .
	node_modules/.bin/tsc
	node_modules/.bin/prettier --check --log-level warn "src/render/web/viewer/**/*.js"

node_modules/.package-lock.json: package.json package-lock.json
	@command -v npm >/dev/null || scripts/install-packages node
	npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

# `make test-vm` boots each guest of tests/vm/plan.py. ONLY=NAME picks one, and TESTS="..." runs
# those pytest arguments in place of its plan.
.PHONY: test-vm test-vm-64cpus
test-vm: all workloads $(BUILD)/workloads/calls_c
	@/usr/bin/python3 -B tests/vm/run.py --build $(BUILD) $(ONLY:%=--only %) -- $(TESTS)

test-vm-64cpus: all $(BUILD)/workloads/agent_load
	@/usr/bin/python3 -B tests/vm/run.py --build $(BUILD) --only 64cpus -- $(TESTS)

# `make bench` runs every bench/bench_NAME.py. ONLY=NAME or ONLY=NAME.SECTION picks some, and
# QUICK=1 makes fewer and shorter runs. bench/NAME.c becomes build/bench/NAME.
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out %.bpf.c,$(wildcard bench/*.c)))

.PHONY: bench bench-programs
bench-programs: all workloads $(BENCH_PROGRAMS) $(BUILD)/obj/bench/bare_ledger.bpf.o

bench: bench-programs
	@WALLPROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/lib scripts/as-root \
		/usr/bin/python3 bench/run.py $(if $(QUICK),--quick) $(ONLY)

bench_libs_bare_ledger := -lbpf
bench_libs_hook_switch := -shared -fPIC -lbpf

$(BUILD)/bench/%: bench/%.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -Itests/workloads -o $@ $< $(bench_libs_$*)

$(BUILD)/bench/ring_readers: bench/ring_readers.c $(BUILD)/libwallprof.a
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -Isrc -isystem $(BUILD)/gen -Itests/workloads -o $@ $^ $(LIBS)
