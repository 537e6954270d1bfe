#include "record/wake_source.h"

/* Each list holds the starts of names. Several stand for one thing, as any may be inlined. */
static const char *const interrupt_entries[] = {
	"asm_sysvec_",
	"asm_common_interrupt",
	"asm_fred_entrypoint",
	"fred_extint",
	"asm_exc_xen_hypervisor_callback",
	"el1h_64_irq",
	"el0t_64_irq",
	"el0t_32_irq",
	NULL,
};
static const char *const interrupt_work[] = {
	"sysvec_",
	"__sysvec_",
	"common_interrupt",
	"__common_interrupt",
	"irq_exit",
	"__irq_exit",
	"handle_irq_event",
	"el1_interrupt",
	"el0_interrupt",
	"call_on_irq_stack",
	"run_ksoftirqd",
	"irq_thread",
	"flush_smp_call_function_queue",
	NULL,
};
static const char *const soft_interrupts[] = { "handle_softirqs", "__do_softirq", "do_softirq",
					       NULL };
static const char *const timers[] = {
	"hrtimer_wakeup",
	"__hrtimer_run_queues",
	"hrtimer_interrupt",
	"process_timeout",
	"call_timer_fn",
	"run_timer_softirq",
	NULL,
};
static const char *const receiving[] = { "process_backlog", "net_rx_action", NULL };
static const char *const sending[] = { "__dev_queue_xmit", "ip_finish_output", "ip6_finish_output",
				       NULL };
static const char *const unix_sockets[] = { "unix_", NULL };

/* The depth just above the innermost frame that is on the list, or 0. */
static size_t find(const struct unwound *stack, const char *const *starts)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const char *name = stack->frames[i]->name;

		for (const char *const *start = starts; *start; start++)
			if (name[0] == (*start)[0] && strncmp(name, *start, strlen(*start)) == 0)
				return i + 1;
	}
	return 0;
}

static bool has_names(const struct unwound *stack)
{
	return stack->depth && stack->frames[0]->name[0] != '[';
}

enum wake_source wake_source_of(struct unwound *kernel_stack, bool on_idle_task)
{
	if (!has_names(kernel_stack))
		return on_idle_task ? WAKE_INTERRUPT : WAKE_UNKNOWN;

	size_t entry = find(kernel_stack, interrupt_entries);
	size_t soft = find(kernel_stack, soft_interrupts);

	if (!entry && !on_idle_task && !find(kernel_stack, interrupt_work)) {
		/* A packet to this host is received in a softirq on the thread that sent it. */
		if (!soft || (find(kernel_stack, receiving) && find(kernel_stack, sending)))
			return WAKE_THREAD;
	}
	if (entry || soft)
		kernel_stack->depth = entry ?: soft;
	return find(kernel_stack, timers) ? WAKE_TIMER : WAKE_INTERRUPT;
}

bool wake_is_from_unix_socket(const struct unwound *kernel_stack)
{
	return find(kernel_stack, unix_sockets);
}
