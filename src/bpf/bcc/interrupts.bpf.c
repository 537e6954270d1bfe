/* Times interrupt handlers and softirqs. */
#include "bpf/bcc/interrupts.h"

#define TALLY_COUNTERS struct histogram
#define TALLY_DENSE_COUNT SOFTIRQ_LIMIT
#include "bpf/bcc/kernel.h"
#include "bpf/bcc/tally.h"

const volatile struct interrupt_settings settings;

/* A hard interrupt can come during a softirq, but neither during one of its own kind. */
enum interrupt_kind {
	HARD,
	SOFT,
	KIND_COUNT
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, KIND_COUNT);
	__type(key, __u32);
	__type(value, __u64);
} entry_times SEC(".maps");

static __always_inline int begin(__u32 kind)
{
	__u64 *entry_ns = bpf_map_lookup_elem(&entry_times, &kind);

	if (settings.cpu >= 0 && bpf_get_smp_processor_id() != (__u32)settings.cpu)
		return 0;
	/* An interrupt belongs to no task, so only a cgroup narrows it: to the tasks it delays. */
	if (target_filter.mode == TARGET_CGROUP && !task_in_cgroup(bpf_get_current_task()))
		return 0;
	if (entry_ns)
		*entry_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline bool end(__u32 kind, __u64 *elapsed_ns)
{
	__u64 *entry_ns = bpf_map_lookup_elem(&entry_times, &kind);

	if (!entry_ns || !*entry_ns)
		return false;
	*elapsed_ns = bpf_ktime_get_ns() - *entry_ns;
	*entry_ns = 0;
	return true;
}

/* Programs are attached in this order: were an entry first, its exit could be missed. */
SEC("tp_btf/irq_handler_exit")
int BPF_PROG(on_hard_exit, int irq, struct irqaction___tools *action)
{
	__u64 elapsed_ns;

	if (!end(HARD, &elapsed_ns))
		return 0;

	const char *name = BPF_CORE_READ(action, name);
	struct keyed_tally *tally =
		keyed_tally((struct tally_key){ .id = irq, .detail = { (__u64)name } });

	if (!tally)
		return 0;
	histogram_add_shared(&tally->counters, elapsed_ns, settings.unit_ns);
	if (!tally->label.name[0])
		bpf_probe_read_kernel_str(tally->label.name, sizeof(tally->label.name), name);
	return 0;
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(on_soft_exit, unsigned int number)
{
	struct histogram *histogram = dense_tally(number);
	__u64 elapsed_ns;

	if (end(SOFT, &elapsed_ns) && histogram)
		histogram_add(histogram, elapsed_ns, settings.unit_ns);
	return 0;
}

SEC("tp_btf/irq_handler_entry")
int on_hard_entry(void *ctx)
{
	return begin(HARD);
}

SEC("tp_btf/softirq_entry")
int on_soft_entry(void *ctx)
{
	return begin(SOFT);
}
