#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "record/wake_source.h"

/* Judges a kernel stack given leaf first, with spaces between, and checks its new root. */
static void expect(const char *names, bool idle, enum wake_source source, const char *root)
{
	_cleanup_free_ char *copy = xstrdup(names);
	struct frame frames[32] = {};
	struct unwound stack = {};

	for (char *rest = copy; rest; stack.depth++) {
		frames[stack.depth].name = strsep(&rest, " ");
		stack.frames[stack.depth] = &frames[stack.depth];
	}
	assert_int_equal(wake_source_of(&stack, idle), source);
	assert_string_equal(stack.frames[stack.depth - 1]->name, root);
}

static void test_a_system_call_is_its_thread(void **state)
{
	(void)state;
	expect("try_to_wake_up futex_wake do_futex do_syscall_64", false, WAKE_THREAD,
	       "do_syscall_64");
}

static void test_a_timer_does_not_blame_the_thread_that_it_interrupted(void **state)
{
	(void)state;
	expect("try_to_wake_up hrtimer_wakeup hrtimer_interrupt asm_sysvec_apic_timer_interrupt "
	       "vfs_write do_syscall_64",
	       false, WAKE_TIMER, "asm_sysvec_apic_timer_interrupt");
	expect("try_to_wake_up hrtimer_wakeup el1_interrupt el1h_64_irq vfs_write", false,
	       WAKE_TIMER, "el1h_64_irq");
}

static void test_a_loopback_packet_is_its_sender(void **state)
{
	(void)state;
	expect("sock_def_readable tcp_v4_rcv process_backlog net_rx_action __do_softirq "
	       "__local_bh_enable_ip __dev_queue_xmit tcp_sendmsg",
	       false, WAKE_THREAD, "tcp_sendmsg");
}

static void test_a_packet_that_interrupts_a_sender_is_an_interrupt(void **state)
{
	(void)state;
	expect("tcp_v4_rcv net_rx_action handle_softirqs __irq_exit_rcu asm_common_interrupt "
	       "__dev_queue_xmit tcp_sendmsg",
	       false, WAKE_INTERRUPT, "asm_common_interrupt");
}

static void test_other_softirqs_on_a_thread_are_interrupts(void **state)
{
	(void)state;
	expect("end_page_writeback blk_complete_reqs handle_softirqs __local_bh_enable_ip "
	       "__dev_queue_xmit tcp_sendmsg",
	       false, WAKE_INTERRUPT, "handle_softirqs");
	expect("tcp_v4_rcv net_rx_action __do_softirq run_ksoftirqd kthread", false, WAKE_INTERRUPT,
	       "__do_softirq");
}

static void test_without_kernel_names_no_thread_is_blamed(void **state)
{
	(void)state;
	expect("[kernel]", false, WAKE_UNKNOWN, "[kernel]");
	expect("[kernel]", true, WAKE_INTERRUPT, "[kernel]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_system_call_is_its_thread),
		cmocka_unit_test(test_a_timer_does_not_blame_the_thread_that_it_interrupted),
		cmocka_unit_test(test_a_loopback_packet_is_its_sender),
		cmocka_unit_test(test_a_packet_that_interrupts_a_sender_is_an_interrupt),
		cmocka_unit_test(test_other_softirqs_on_a_thread_are_interrupts),
		cmocka_unit_test(test_without_kernel_names_no_thread_is_blamed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
