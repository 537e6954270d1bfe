/* The unwinder on real processes: this one, and children that it starts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <dirent.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/units.h"
#include "host/memory.h"
#include "unwind/inspect.h"
#include "unwind/state.h"

static struct unwinder *unwinder;
static struct unwound stack;
long stock_counts[8] = { [5] = 55 };

static int create(void **state)
{
	(void)state;
	assert_null(unwinder_create(WAKE_FOR_EACH_EVENT, &unwinder));
	return 0;
}

static int destroy(void **state)
{
	(void)state;
	unwinder_destroy(unwinder);
	return 0;
}

static uint64_t now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* Unwinds a thread at `pc`, whose stack is all zeros, and returns the leaf's name. */
static const char *name_at(pid_t pid, const void *pc, uint64_t time_ns)
{
	static const uint8_t zeros[4096];
	uint64_t regs[ARCH_REG_COUNT] = { [ARCH_REG_PC] = (uintptr_t)pc, [ARCH_REG_SP] = 0x7000 };
	struct user_snapshot snapshot = { pid, pid, time_ns, regs, zeros, 0x7000, sizeof(zeros) };

	unwind_user(unwinder, &snapshot, &stack);
	return stack.frames[0]->name;
}

/* A child that waits to be killed. With `program`, it has run that by the time this returns. */
static pid_t start_child(const char *program, uint64_t *before_exec_ns)
{
	int ends[2];

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);

	pid_t child = fork();
	uint64_t time_ns = now();

	if (!child) {
		if (write(ends[1], &time_ns, sizeof(time_ns)) > 0 && program)
			execlp(program, program, "100", NULL);
		close(ends[1]);
		sleep(100);
		_exit(1);
	}
	close(ends[1]);
	while (read(ends[0], before_exec_ns ?: &time_ns, sizeof(time_ns)) > 0)
		;
	close(ends[0]);
	return child;
}

static void end_child(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void test_a_stack_of_zeros_is_not_whole(void **state)
{
	(void)state;
	assert_string_equal(name_at(getpid(), end_child, now()), "end_child");
	assert_int_equal(stack.end, STACK_NO_RULE);
	assert_int_equal(stack.depth, 2);
	assert_string_equal(stack.frames[1]->name, "[truncated]");
}

static void test_a_child_is_named_after_its_death(void **state)
{
	uint64_t alive_ns;

	(void)state;
	unwinder_watch(unwinder, getpid(), getpid(), now());

	pid_t child = start_child(NULL, &alive_ns);

	end_child(child);
	assert_string_equal(name_at(child, end_child, alive_ns), "end_child");
}

/* A second after a process is first seen, the unwinder looks whether it had ended before. */
static void test_a_process_that_ends_before_its_stack_is_read_is_not_forgotten(void **state)
{
	pid_t child = start_child(NULL, NULL);

	destroy(state);
	create(state);
	unwinder_watch(unwinder, child, child, now() - NS_PER_S);

	uint64_t alive_ns = now();

	end_child(child);
	assert_string_equal(name_at(child, end_child, alive_ns), "end_child");
}

static void test_a_late_snapshot_is_named_by_the_program_of_its_time(void **state)
{
	uint64_t before_ns;

	(void)state;
	unwinder_watch(unwinder, getpid(), getpid(), now());

	pid_t child = start_child("sleep", &before_ns);

	end_child(child);
	assert_string_equal(name_at(child, end_child, now()), "[unknown]");
	assert_string_equal(name_at(child, end_child, before_ns), "end_child");
}

static void test_a_reused_pid_does_not_mix_its_processes(void **state)
{
	(void)state;
	unwinder_watch(unwinder, getpid(), getpid(), now());

	pid_t pid = start_child("sleep", NULL);
	uint64_t first_ns = now();
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = (uintptr_t)&pid,
					.set_tid_size = 1 };

	end_child(pid);

	long second = syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (!second)
		_exit(0);
	assert_int_equal(second, pid);
	end_child(pid);
	assert_string_equal(name_at(pid, end_child, now()), "end_child");
	assert_string_equal(name_at(pid, end_child, first_ns), "[unknown]");
}

static void test_code_in_a_memory_file_is_generated_code(void **state)
{
	_cleanup_close_ int fd = file_from_bytes("code", 4);
	void *page = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);

	(void)state;
	assert_string_equal(name_at(getpid(), page, now()), "[jit]");
	munmap(page, 4096);
}

static void test_mappings_read_after_an_exec_do_not_name_what_came_before(void **state)
{
	uint64_t before_ns;
	pid_t child = start_child("sleep", &before_ns);
	const struct process *process;

	(void)state;
	name_at(child, end_child, before_ns);
	process = map_pointer(&unwinder->processes.by_pid, child);
	end_child(child);
	assert_null(process->space);
}

static void *map_own_file(void)
{
	_cleanup_close_ int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

static void test_a_mapping_does_not_name_a_snapshot_from_before_it(void **state)
{
	uint64_t before_ns = now();
	void *page = map_own_file();

	(void)state;
	assert_string_equal(name_at(getpid(), page, before_ns), "[unknown]");
	assert_memory_equal(name_at(getpid(), page, now()), "test_unwinder+0x", 16);
	assert_string_equal(name_at(getpid(), page, before_ns), "[unknown]");
	munmap(page, 4096);
}

/* On one CPU, so that the next event comes through the ring that overflowed. */
static void overflow_ring(void *held, cpu_set_t *all)
{
	cpu_set_t one = {};

	sched_getaffinity(0, sizeof(*all), all);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (int i = 0; i < 20000; i++) {
		mprotect(held, 4096, PROT_READ);
		mprotect(held, 4096, PROT_READ | PROT_EXEC);
	}
}

static uint64_t lost_in_overflow(bool watched)
{
	void *held = map_own_file();
	cpu_set_t all;

	if (watched)
		unwinder_watch(unwinder, getpid(), getpid(), now());
	overflow_ring(held, &all);

	void *page = map_own_file();

	if (!watched)
		unwinder_watch(unwinder, getpid(), getpid(), now());
	assert_memory_equal(name_at(getpid(), page, now()), "test_unwinder+0x", 16);
	munmap(map_own_file(), 4096);
	unwinder_advance(unwinder, now());
	munmap(page, 4096);
	munmap(held, 4096);
	sched_setaffinity(0, sizeof(all), &all);
	return unwinder_take_lost(unwinder);
}

static void test_lost_events_are_counted_and_made_up_for(void **state)
{
	(void)state;
	assert_true(lost_in_overflow(true) > 0);
	assert_int_equal(unwinder_take_lost(unwinder), 0);
}

static void test_overflow_before_anything_is_watched_is_no_loss(void **state)
{
	(void)state;
	/* Others may overflow a ring later on, but not by as much as we did. */
	assert_true(lost_in_overflow(false) < 10000);
}

/* The kernel tells of an overflow with the ring's next record, whenever that comes. */
static void test_early_overflow_spoils_no_process(void **state)
{
	void *held = map_own_file();
	cpu_set_t all, overflowed, others;

	(void)state;
	overflow_ring(held, &all);
	sched_getaffinity(0, sizeof(overflowed), &overflowed);
	CPU_XOR(&others, &all, &overflowed);
	sched_setaffinity(0, sizeof(others), &others);

	pid_t earlier = start_child(NULL, NULL);

	unwinder_watch(unwinder, earlier, earlier, now());
	unwinder_watch(unwinder, getpid(), getpid(), now());

	pid_t child = start_child(NULL, NULL);

	sched_setaffinity(0, sizeof(overflowed), &overflowed);
	munmap(map_own_file(), 4096);

	uint64_t alive_ns = now();

	end_child(earlier);
	end_child(child);
	munmap(held, 4096);
	sched_setaffinity(0, sizeof(all), &all);
	assert_string_equal(name_at(earlier, end_child, alive_ns), "end_child");
	assert_string_equal(name_at(child, end_child, alive_ns), "end_child");
}

static size_t count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void test_ended_processes_are_forgotten(void **state)
{
	pid_t children[50];

	(void)state;
	unwinder_watch(unwinder, getpid(), getpid(), now());
	/* This waits for the thread that has the kernel's symbols open. */
	unwind_kernel(unwinder, &(uint64_t){ 1 }, 1, &(struct unwound){});

	size_t descriptors = count_descriptors();

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = start_child("sleep", NULL);
		end_child(children[i]);
		unwinder_advance(unwinder, now());
	}
	assert_true(count_descriptors() <= descriptors + 2);
	assert_true(unwinder_program_serial(unwinder, children[ARRAY_SIZE(children) - 1]));
	usleep(1010 * 1000);
	unwinder_advance(unwinder, now());
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		assert_false(unwinder_program_serial(unwinder, children[i]));
	unwinder_trim(unwinder);
	assert_int_equal(count_descriptors(), descriptors);
	assert_string_equal(name_at(getpid(), end_child, now()), "end_child");
}

static void test_globals_are_named_found_and_read(void **state)
{
	uint64_t address = 0, size = 0;
	struct module module;
	long value;

	(void)state;
	unwinder_watch(unwinder, getpid(), getpid(), now());

	_cleanup_free_ char *name =
		unwinder_name_data(unwinder, getpid(), (uintptr_t)&stock_counts[5]);

	assert_string_equal(name, "stock_counts+0x28");
	assert_null(unwinder_name_data(unwinder, getpid(), (uintptr_t)&value));
	assert_string_equal(basename(unwinder_executable(unwinder, getpid())), "test_unwinder");
	for (size_t at = 0; !size && unwinder_next_module(unwinder, getpid(), &at, &module);)
		module_find_symbol(&module, "stock_counts", &address, &size);
	assert_int_equal(address, (uintptr_t)stock_counts);
	assert_true(memory_read(getpid(), address + 0x28, &value, sizeof(value)));
	assert_int_equal(value, 55);
}

__attribute__((noinline)) static uint64_t return_address(void)
{
	return (uintptr_t)__builtin_return_address(0);
}

static const int inlined_line = __LINE__ + 3;
__attribute__((always_inline)) static inline const struct frame *inlined(void)
{
	uint64_t address = return_address();

	return unwinder_frame_at(unwinder, getpid(), address - 1);
}

static void test_source_lines_show_inlined_calls(void **state)
{
	struct source_line lines[4];

	(void)state;
	unwinder_watch(unwinder, getpid(), getpid(), now());

	const struct frame *frame = inlined();
	const int own_line = __LINE__ - 1;

	assert_int_equal(unwinder_source_lines(unwinder, frame, lines, ARRAY_SIZE(lines)), 2);
	assert_string_equal(lines[0].function, "inlined");
	assert_int_equal(lines[0].line, inlined_line);
	assert_string_equal(lines[1].function, __func__);
	assert_string_equal(basename(lines[1].file), "test_unwinder.c");
	assert_int_equal(lines[1].line, own_line);
	assert_int_equal(unwinder_source_lines(unwinder, frame, lines, 1), 1);
	assert_int_equal(lines[0].line, own_line);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_a_stack_of_zeros_is_not_whole, create,
						destroy),
		cmocka_unit_test_setup_teardown(test_a_reused_pid_does_not_mix_its_processes,
						create, destroy),
		cmocka_unit_test_setup_teardown(test_code_in_a_memory_file_is_generated_code,
						create, destroy),
		cmocka_unit_test_setup_teardown(test_a_child_is_named_after_its_death, create,
						destroy),
		cmocka_unit_test_setup_teardown(
			test_a_late_snapshot_is_named_by_the_program_of_its_time, create, destroy),
		cmocka_unit_test_setup_teardown(
			test_mappings_read_after_an_exec_do_not_name_what_came_before, create,
			destroy),
		cmocka_unit_test_setup_teardown(
			test_a_mapping_does_not_name_a_snapshot_from_before_it, create, destroy),
		cmocka_unit_test_setup_teardown(
			test_a_process_that_ends_before_its_stack_is_read_is_not_forgotten, create,
			destroy),
		cmocka_unit_test_setup_teardown(test_lost_events_are_counted_and_made_up_for,
						create, destroy),
		cmocka_unit_test_setup_teardown(test_early_overflow_spoils_no_process, create,
						destroy),
		cmocka_unit_test_setup_teardown(test_overflow_before_anything_is_watched_is_no_loss,
						create, destroy),
		cmocka_unit_test_setup_teardown(test_ended_processes_are_forgotten, create,
						destroy),
		cmocka_unit_test_setup_teardown(test_globals_are_named_found_and_read, create,
						destroy),
		cmocka_unit_test_setup_teardown(test_source_lines_show_inlined_calls, create,
						destroy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
