/*
 * triage's rules, on figures of whole machines, which no test can have to itself. They are
 * constructed, unless a test says that they were recorded.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/units.h"
#include "triage/output.h"
#include "triage/snapshot.h"
#include "triage/traced.h"
#include "triage/verdict.h"
#include "unit/lib/capture_builder.h"

struct scene {
	struct figures figures;
	struct triage_verdict verdict;
};

static int set_up(void **state)
{
	struct scene *scene = *state = xcalloc(1, sizeof(*scene));

	scene->figures = (struct figures){ .window_ns = 5 * NS_PER_S, .traced = true };
	return 0;
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	figures_deinit(&scene->figures);
	triage_verdict_deinit(&scene->verdict);
	free(scene);
	return 0;
}

/* What is not given is idle. */
#define ADD_CORES(figures, count, ...) \
	add_cores(figures, count, (struct core_figures){ .share = { __VA_ARGS__ } })

static void add_cores(struct figures *figures, int count, struct core_figures core)
{
	core.share[CPU_IDLE] = 1;
	for (int use = 0; use < CPU_IDLE; use++)
		core.share[CPU_IDLE] -= core.share[use];
	while (count--) {
		core.cpu = figures->cores.count;
		vec_push(&figures->cores, core);
	}
}

#define ADD_PROCESS(figures, ...) \
	vec_push(&(figures)->processes, { .pid = 7, .comm = "shop", __VA_ARGS__ })

static void expect(struct scene *scene, const char *key, const char *evidence, const char *next)
{
	bool stated = false;

	triage_verdict_deinit(&scene->verdict);
	figures_finish(&scene->figures);
	triage_judge(&scene->figures, &scene->verdict);

	const struct diagnosis *first = scene->verdict.all.items;

	assert_string_equal(situation_key(first->situation), key);
	vec_for_each(line, &first->evidence)
		stated |= strstr(*line, evidence) != NULL;
	assert_true(stated);
	assert_string_equal(first->next, next);
}

static void test_busy_machine_with_room_to_spare_is_healthy(void **state)
{
	struct figures *figures = *state;

	ADD_CORES(figures, 8, [CPU_USER] = 0.55, [CPU_SYSTEM] = 0.1, [CPU_INTERRUPT] = 0.03);
	ADD_PROCESS(figures, .user = 4.4, .system = 0.8, .queued = 0.6, .syscall_rate = 90000,
		    .stuck = 1);
	figures->hottest.running = 0.4;
	expect(*state, "healthy", "5.20 of 8 CPUs", "wallprof -p PID -d 10");
}

static void test_full_machine_is_saturated_and_steal_is_named(void **state)
{
	struct figures *figures = *state;

	ADD_CORES(figures, 4, [CPU_USER] = 0.6, [CPU_STEAL] = 0.38);
	ADD_PROCESS(figures, .user = 2.4, .queued = 6);
	expect(*state, "saturated", "hypervisor takes 38%", "wallprof profile 10");
}

static void test_one_full_core_among_idle_ones_is_hot(void **state)
{
	struct figures *figures = *state;

	ADD_CORES(figures, 15, [CPU_USER] = 0.05);
	ADD_CORES(figures, 1, [CPU_USER] = 0.98);
	ADD_PROCESS(figures, .user = 1.7);
	expect(*state, "hot_core", "CPU 15 is 98% busy", "wallprof profile -C 15 10");
	figures->hottest = (struct thread_figures){ 7, 9, "main", 0.97, 0, 15 };
	expect(*state, "hot_core", "main (tid 9 of pid 7)", "wallprof profile -L 9 10");
}

static void test_thread_that_never_sleeps_is_hot_though_a_hypervisor_slows_it(void **state)
{
	struct figures *figures = *state;

	figures->scope = "cgroup /shop";
	ADD_CORES(figures, 3, [CPU_USER] = 0.02);
	ADD_CORES(figures, 1, [CPU_USER] = 0.7, [CPU_STEAL] = 0.25);
	ADD_PROCESS(figures, .user = 0.7, .queued = 0.04);
	figures->hottest = (struct thread_figures){ 7, 9, "main", 0.7, 0.04, 3 };
	expect(*state, "hot_core", "for another 29%", "wallprof profile -L 9 10");
	figures->hottest.cpu = 0;
	expect(*state, "healthy", "0.70 of 4 CPUs", "wallprof -p PID -d 10");
}

static void test_thread_under_a_quota_or_on_a_full_machine_is_not_hot(void **state)
{
	struct scene *scene = *state;
	struct figures *figures = &scene->figures;

	figures->scope = "cgroup /shop";
	ADD_CORES(figures, 2, [CPU_USER] = 1);
	ADD_PROCESS(figures, .user = 0.55, .queued = 0.45);
	figures->hottest = (struct thread_figures){ 7, 9, "main", 0.55, 0.45, 1 };
	expect(scene, "healthy", "with work outside", "wallprof -p PID -d 10");

	ADD_CORES(figures, 6, [CPU_USER] = 0);
	vec_push(&figures->cgroups, { "/shop", .quota = 0.55, .throttled = 0.45, .periods = 1 });
	expect(scene, "throttled", "quota of 0.55", "wallprof --cgroup /shop -d 10");
	assert_int_equal(scene->verdict.all.count, 1);
}

static void test_threads_pinned_on_every_core_of_a_full_machine_saturate_it(void **state)
{
	struct figures *figures = *state;

	ADD_CORES(figures, 2, [CPU_USER] = 1);
	ADD_PROCESS(figures, .user = 2, .queued = 2);
	figures->confined = (struct confinement){ "1", 1, 3, 1, 2, 7, "shop" };
	expect(*state, "saturated", "100% busy", "wallprof profile 10");
}

static void test_core_full_of_softirqs_is_interrupt_load_before_it_is_hot(void **state)
{
	struct scene *scene = *state;
	struct figures *figures = &scene->figures;

	ADD_CORES(figures, 1, [CPU_USER] = 0.1, [CPU_INTERRUPT] = 0.85);
	ADD_CORES(figures, 7, [CPU_USER] = 0.2);
	ADD_PROCESS(figures, .user = 1.5);
	vec_push(&figures->interrupts, { "softirq timer", 2000, 0.01 });
	vec_push(&figures->interrupts, { "softirq net_rx", 90000, 0.8 });
	expect(scene, "interrupts", "softirq net_rx takes 0.80", "wallprof softirqs 1 5");
	assert_int_equal(scene->verdict.all.count, 2);
	assert_int_equal(scene->verdict.all.items[1].situation, SITUATION_HOT_CORE);
}

/*
 * Recorded by `triage -d 1.5 --json --cgroup` on two virtual CPUs. Two processes on CPU 1 sent UDP
 * over loopback, 64 segments a call, while other work filled CPU 0.
 */
static void test_recorded_loopback_flood_is_interrupt_load(void **state)
{
	struct figures *figures = *state;

	figures->scope = "cgroup /flood";
	ADD_CORES(figures, 1, [CPU_USER] = 0.753, [CPU_SYSTEM] = 0.247);
	ADD_CORES(figures, 1, [CPU_USER] = 0.268, [CPU_SYSTEM] = 0.087, [CPU_INTERRUPT] = 0.644);
	ADD_PROCESS(figures, .system = 0.366, .queued = 0.631, .syscall_rate = 14071);
	ADD_PROCESS(figures, .system = 0.359, .queued = 0.636, .syscall_rate = 14026);
	vec_push(&figures->interrupts, { "softirq rcu", 322, 0.002 });
	vec_push(&figures->interrupts, { "softirq net_rx", 25434, 0.680 });
	expect(*state, "interrupts", "CPU 1 spends 64%", "wallprof softirqs 1 5");
	expect(*state, "interrupts", "net_rx takes 0.68", "wallprof softirqs 1 5");
}

static void test_hard_interrupts_that_proc_does_not_show_still_count(void **state)
{
	struct figures *figures = *state;

	ADD_CORES(figures, 2, [CPU_USER] = 0.3);
	ADD_PROCESS(figures, .user = 0.6);
	vec_push(&figures->interrupts, { "hardirq nvme0q1", 200000, 0.4 });
	expect(*state, "interrupts", "hardirq nvme0q1", "wallprof hardirqs 1 5");
}

static void test_neighbours_load_concerns_a_cgroup_only_if_it_queues(void **state)
{
	struct figures *figures = *state;

	figures->scope = "cgroup /a b";
	figures->cgroup = "/a b";
	ADD_CORES(figures, 4, [CPU_USER] = 1);
	ADD_PROCESS(figures, .user = 0.2, .queued = 0.1);
	expect(*state, "healthy", "with work outside cgroup /a b",
	       "wallprof --cgroup '/a b' -d 10");
	figures->processes.items[0].queued = 1.5;
	expect(*state, "saturated", "used by cgroup /a b", "wallprof profile --cgroup '/a b' 10");
}

static void test_throttling_counts_once_it_is_frequent_and_its_name_is_quoted(void **state)
{
	struct figures *figures = *state;

	ADD_CORES(figures, 4, [CPU_USER] = 0.1);
	ADD_PROCESS(figures, .user = 0.4);
	vec_push(&figures->cgroups, { "/it's;$(x)", 0.5, 0.01, 0.02 });
	expect(*state, "healthy", "0.40 of 4", "wallprof -p PID -d 10");
	figures->cgroups.items[0].throttled = figures->cgroups.items[0].periods = 0.8;
	expect(*state, "throttled", "quota of 0.50 CPUs",
	       "wallprof --cgroup '/it'\\''s;$(x)' -d 10");
}

static void test_system_time_from_page_faults_is_no_storm_of_calls(void **state)
{
	struct figures *figures = *state;

	figures->traced = false;
	ADD_CORES(figures, 8, [CPU_USER] = 0.05, [CPU_SYSTEM] = 0.2);
	ADD_PROCESS(figures, .user = 0.4, .system = 1.6);
	expect(*state, "syscall_storm", "an inference", "wallprof syscount -L -p 7 -d 5");
	figures->processes.items[0].fault_rate = 900000;
	expect(*state, "healthy", "2.00 of 8", "wallprof -p PID -d 10");
}

static void test_iowait_alone_is_waiting(void **state)
{
	struct figures *figures = *state;

	ADD_CORES(figures, 2, [CPU_USER] = 0.05, [CPU_IOWAIT] = 0.6);
	expect(*state, "waiting", "iowait 60%", "wallprof offcputime --state 2 10");
}

static void test_stat_line_is_read_whatever_the_name(void **state)
{
	char line[] =
		"42 (a) R 9 (b) D 7 42 42 0 -1 4194304 120 0 0 0 300 100 20 5 20 0 1 0 9000 0 0 "
		"0 0 0 0 0 0 0 0 0 0 0 0 0 17 3 0 0";
	char cut[] = "42 (a)";
	struct proc_task task;

	(void)state;
	assert_true(proc_parse_stat(line, &task));
	assert_string_equal(task.comm, "a) R 9 (b");
	assert_true(task.state == 'D' && task.parent == 7 && task.cpu == 3 &&
		    task.start_ticks == 9000);
	assert_int_equal(task.children_ns, ticks_to_ns(25));
	assert_false(proc_parse_stat(cut, &task));
}

static void add_to_snapshot(struct snapshot *snapshot, struct proc_task task)
{
	task.tid = task.pid;
	vec_push(&snapshot->processes.all, task);
	map_insert(&snapshot->processes.index, task.pid)->value = snapshot->processes.all.count;
}

static void test_old_child_that_is_reaped_is_not_short_lived(void **state)
{
	struct figures *figures = *state;
	_cleanup_(snapshot_deinit) struct snapshot before = { .boot_ticks = 100 };
	_cleanup_(snapshot_deinit) struct snapshot after = { .time_ns = NS_PER_S };

	add_to_snapshot(&before, (struct proc_task){ .pid = 1 });
	add_to_snapshot(&before,
			(struct proc_task){ .pid = 2, .parent = 1, .user_ns = 90 * NS_PER_S });
	add_to_snapshot(&after, (struct proc_task){ .pid = 1, .children_ns = 90250 * NS_PER_MS });
	/* An old process that has only now come into view. */
	add_to_snapshot(&after, (struct proc_task){ .pid = 3, .user_ns = 50 * NS_PER_S });
	snapshot_compare(&before, &after, figures);
	figures_finish(figures);
	assert_float_equal(process_load(&figures->total), 0.25, 1e-6);
}

static void test_cpus_are_matched_by_number_across_a_gap(void **state)
{
	char first[] = "cpu  9 9 9 9\ncpu0 1 0 0 5 7 0 0 0\ncpu2 1 1 1 1 1 1 1 1 50 50\nintr 5";
	char second[] = "cpu1 9 9 9 9 9 9 9 9\ncpu2 3 2 1 1 0 2 4 6 90 90";
	_cleanup_vec_ cpu_times before = cpu_times_parse(first);
	_cleanup_vec_ cpu_times after = cpu_times_parse(second);

	(void)state;
	cpu_times_subtract(&after, &before);
	assert_true(after.count == 1 && after.items[0].cpu == 2);
	assert_int_equal(after.items[0].ns[CPU_USER], ticks_to_ns(3));
	assert_int_equal(after.items[0].ns[CPU_INTERRUPT], ticks_to_ns(4));
	assert_int_equal(after.items[0].ns[CPU_STEAL], ticks_to_ns(5));
	assert_int_equal(after.items[0].ns[CPU_IOWAIT], 0);
}

static void test_figures_that_lost_events_are_incomplete_and_not_missing(void **state)
{
	struct scene *scene = *state;
	char text[4096] = "";
	FILE *terminal = stdout;

	ADD_CORES(&scene->figures, 2, [CPU_USER] = 0.1);
	note_incomplete(&scene->figures, "latency", 13);
	note_missing(&scene->figures, "stacks", error_new("no rights"));
	triage_judge(&scene->figures, &scene->verdict);
	stdout = fmemopen(text, sizeof(text) - 1, "w");
	triage_print_text(&scene->figures, &scene->verdict);
	fclose(stdout);
	stdout = terminal;
	assert_non_null(strstr(text, "\nincomplete: latency: 13 events were lost\n"));
	assert_non_null(strstr(text, "\nmissing: stacks: no rights\n"));
}

static void test_a_thinned_sample_counts_for_those_that_it_stands_for(void **state)
{
	struct figures *figures = &((struct scene *)*state)->figures;
	struct builder *b = builder_create(NULL, NS_PER_S);
	struct capture_event quiet = {
		.thread = builder_thread(b, builder_process(b, 100, "quiet"), 100, "quiet"),
		.user_stack = builder_stack(b, "main;tick"),
	};
	const struct capture_event busy = {
		.thread = builder_thread(b, builder_process(b, 200, "busy"), 200, "busy"),
		.user_stack = builder_stack(b, "main;spin"),
		.weight_ns = 80 * NS_PER_MS,
	};

	builder_event(b, quiet);
	quiet.start_ns = 10 * NS_PER_MS;
	builder_event(b, quiet);
	builder_event(b, busy);

	_cleanup_(capture_destroyp) struct capture *capture = builder_finish(b);

	traced_add_stacks(capture, figures);
	assert_string_equal(figures->stacks.items[0].comm, "busy");
	assert_float_equal(figures->stacks.items[0].share, 0.8, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_busy_machine_with_room_to_spare_is_healthy,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_full_machine_is_saturated_and_steal_is_named,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_one_full_core_among_idle_ones_is_hot, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			test_thread_under_a_quota_or_on_a_full_machine_is_not_hot, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_thread_that_never_sleeps_is_hot_though_a_hypervisor_slows_it, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_threads_pinned_on_every_core_of_a_full_machine_saturate_it, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_core_full_of_softirqs_is_interrupt_load_before_it_is_hot, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_hard_interrupts_that_proc_does_not_show_still_count, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_neighbours_load_concerns_a_cgroup_only_if_it_queues, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_throttling_counts_once_it_is_frequent_and_its_name_is_quoted, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_system_time_from_page_faults_is_no_storm_of_calls, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_recorded_loopback_flood_is_interrupt_load,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_iowait_alone_is_waiting, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_stat_line_is_read_whatever_the_name, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_old_child_that_is_reaped_is_not_short_lived,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_cpus_are_matched_by_number_across_a_gap,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			test_figures_that_lost_events_are_incomplete_and_not_missing, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_a_thinned_sample_counts_for_those_that_it_stands_for, set_up,
			tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
