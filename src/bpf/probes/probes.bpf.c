/* Reports each hit of a probe. src/probe/calls.c makes calls of them. */
#include "bpf/probes/hits.h"
#include "bpf/target.h"
#include "bpf/traced_thread.h"
#include "bpf/user_word.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

#define SHORT_TEXT 384
#define CACHE_LIFE_NS 100000000
#define MAX_COPY_TRIES 4
#define COM_QUERY 3
#define COM_STMT_EXECUTE 23
#define COM_STMT_BULK_EXECUTE 250

const volatile struct probe_settings probe_settings;
volatile struct probe_control probe_control;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} hit_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} notice_ring SEC(".maps");

/* The callers that a notice has gone out for. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64[2]);
	__type(value, __u8);
} known_callers SEC(".maps");

/* What is slow to find out about a thread. */
struct task_cache {
	__u64 until_ns;
	struct identity identity;
	bool is_target;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_cache);
} task_caches SEC(".maps");

struct registers {
	__u64 words[ARCH_PERF_REG_COUNT];
};

#ifdef ARCH_X86_64
#define ARGUMENT(regs, n) ((regs)->words[14 - (n)]) /* of the first four */
#define RESULT(regs) ((regs)->words[10])
#define GO_G(regs) ((regs)->words[1])
#define RETURN_ADDRESS(regs, sp) user_word(sp)
#define RETURN_ADDRESS_SIZE 8
#else
#define ARGUMENT(regs, n) ((regs)->words[n])
#define RESULT(regs) ((regs)->words[0])
#define GO_G(regs) ((regs)->words[28])
#define RETURN_ADDRESS(regs, sp) ((regs)->words[30])
#define RETURN_ADDRESS_SIZE 0
#endif

/* Text in the target. A length of 0 means that a NUL ends it. */
struct text {
	__u64 address, length;
};

static __always_inline struct notice notice_of(const struct task_struct *task,
					       enum notice_type type)
{
	return (struct notice){ .time_ns = bpf_ktime_get_ns(),
				.process_key = task_key(BPF_CORE_READ(task, group_leader)),
				.type = type,
				.pid = task_pid(task) };
}

static __noinline void notify(const struct task_struct *task, enum notice_type type, __u64 address)
{
	struct notice notice = notice_of(task, type);

	notice.address = address;
	bpf_ringbuf_output(&notice_ring, &notice, sizeof(notice), 0);
}

static __always_inline const struct traced_thread *recorded(struct task_struct *task)
{
	const struct traced_thread *thread = probe_settings.with_ledgers ? traced(task) : NULL;

	return thread && thread->identity.role == ROLE_TARGET ? thread : NULL;
}

static __always_inline bool is_target(struct task_struct *task)
{
	return recorded(task) || task_is_target(as_number(task));
}

static __always_inline const struct task_cache *cache_of(struct task_struct *task, __u64 now_ns)
{
	struct task_cache *cache =
		bpf_task_storage_get(&task_caches, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* A task may change its name or its cgroup. */
	if (cache && now_ns >= cache->until_ns) {
		identify(&cache->identity, task, NULL);
		cache->is_target = is_target(task);
		cache->until_ns = now_ns + CACHE_LIFE_NS;
	}
	return cache;
}

/* The thread may be preempted here, and its ledger must be the one of the hit's instant. */
static __always_inline void take_ledger(struct hit *hit, const volatile struct period *period)
{
	for (int i = 0; i < MAX_COPY_TRIES; i++) {
		__u64 end_ns = period->end_ns;

		hit->time_ns = bpf_ktime_get_ns();
		hit->ledger_start_ns = period->start_ns;
		for (int state = STATE_RUNNABLE; state < STATE_COUNT; state++)
			hit->waited_ns[state - 1] = period->state_ns[state];
		if (period->end_ns == end_ns)
			break;
	}
}

static __always_inline void locate(struct hit *hit, const struct registers *regs)
{
	hit->sp = regs->words[ARCH_REG_SP] + hit->site.frame_size;
	if (hit->site.role == SITE_AFTER_CALL) {
		hit->sp -= RETURN_ADDRESS_SIZE;
		hit->return_address = regs->words[ARCH_REG_PC] - hit->site.value;
	} else {
		hit->return_address = RETURN_ADDRESS(regs, hit->sp);
	}
	if (!hit->site.in_task)
		return;
	/* A goroutine's struct starts with the low and the high end of its stack. */
	hit->task_address = GO_G(regs);
	hit->sp -= user_word(hit->task_address + 8);
	hit->task_id = hit->site.task_id_word
			       ? user_word(hit->task_address + 8 * hit->site.task_id_word)
			       : 0;
}

static __always_inline bool is_statement(__u32 command)
{
	return command == COM_QUERY || command == COM_STMT_EXECUTE ||
	       command == COM_STMT_BULK_EXECUTE;
}

/* Returns whether the hit is of any interest. */
static __always_inline bool read_arguments(struct hit *hit, const struct registers *regs,
					   struct text *text)
{
	__u64 first = ARGUMENT(regs, 0), second = ARGUMENT(regs, 1), third = ARGUMENT(regs, 2);
	__u64 fourth = ARGUMENT(regs, 3), result = RESULT(regs), pc = regs->words[ARCH_REG_PC];

	/* The verifier allows only fixed offsets into the registers, so none may be merged. */
	barrier();
	hit->values[0] = first;
	hit->values[1] = second;
	switch (hit->site.role) {
	case SITE_RETURN:
	case SITE_AFTER_CALL:
		hit->values[0] = result;
		return true;
	case SITE_PG_ACTIVITY:
		text->address = second;
		/* Autovacuum and parallel workers report their activity too, but have no client. */
		return user_word(pc + hit->site.value);
	case SITE_MARIADB:
		if ((__u32)first == COM_QUERY && (__u32)fourth)
			*text = (struct text){ third, (__u32)fourth };
		return is_statement(first);
	case SITE_MYSQL:
		if ((__u32)third == COM_QUERY)
			*text = (struct text){ user_word(second), (__u32)user_word(second + 8) };
		return is_statement(third);
	case SITE_MYSQL_TEXT:
		*text = (struct text){ second, third };
		return third;
	case SITE_MARIADB_TEXT:
		*text = (struct text){ third, (__u32)fourth };
		return (__u32)fourth;
	default:
		return true;
	}
}

/* User space looks on a timer, and is woken only when the ring fills up. */
static __always_inline __u64 wake_flag(void)
{
	__u64 fill = bpf_ringbuf_query(&hit_ring, BPF_RB_AVAIL_DATA);

	return fill - probe_settings.ring_size / 4 < 2 * MAX_HIT_TEXT ? BPF_RB_FORCE_WAKEUP
								      : BPF_RB_NO_WAKEUP;
}

/* Returns false if the text needs more room, and can have it. */
static __always_inline bool send(const struct hit *head, struct text text, const __u32 room)
{
	if (room && room < MAX_HIT_TEXT && text.length >= room)
		return false;

	struct hit *hit = bpf_ringbuf_reserve(&hit_ring, sizeof(*hit) + (room ? room + 2 : 0), 0);

	if (!hit) {
		__sync_fetch_and_add(&probe_control.lost, 1);
		return true;
	}
	*hit = *head;
	if (room) {
		__u64 size = text.length && text.length <= room ? text.length + 1 : room + 2;

		barrier_var(size);
		if (size > room + 2)
			size = room + 2;

		long copied = bpf_probe_read_user_str(hit->text, size, (const void *)text.address);

		hit->text_cut = copied > room + 1;
		hit->text_length = copied > 0 ? copied - 1 - hit->text_cut : 0;
		if (hit->text_cut && room < MAX_HIT_TEXT) {
			bpf_ringbuf_discard(hit, BPF_RB_NO_WAKEUP);
			return false;
		}
		/* Binary data in a query may hold a NUL, where the copy stops. */
		hit->text_cut |= hit->text_length < text.length;
	}
	bpf_ringbuf_submit(hit, wake_flag());
	return true;
}

static __always_inline void announce_caller(struct task_struct *task, __u64 process_key,
					    __u64 address)
{
	const __u64 key[2] = { process_key, address };
	const __u8 known = 1;

	if (!bpf_map_lookup_elem(&known_callers, key) &&
	    !bpf_map_update_elem(&known_callers, key, &known, BPF_NOEXIST))
		notify(task, NOTICE_CALLER, address);
}

SEC("uprobe")
int on_hit(struct registers *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct hit hit = { .site.bits = bpf_get_attach_cookie(regs), .lost = probe_control.lost };
	struct text text = {};
	const struct identity *who;

	if (probe_control.narrowed ? hit.site.wide : hit.site.standby)
		return 0;

	const struct traced_thread *thread = recorded(task);

	if (thread) {
		take_ledger(&hit, &thread->ledger.open);
		who = &thread->identity;
	} else {
		hit.time_ns = bpf_ktime_get_ns();

		const struct task_cache *cache = cache_of(task, hit.time_ns);

		if (!cache) {
			__sync_fetch_and_add(&probe_control.lost, 1);
			return 0;
		}
		if (!cache->is_target && hit.site.wide && !probe_control.non_target_hit) {
			probe_control.non_target_hit = true;
			notify(task, NOTICE_NON_TARGET, 0);
		}
		if (!cache->is_target || probe_settings.with_ledgers)
			return 0;
		who = &cache->identity;
	}
	hit.thread_key = who->key;
	hit.pid = who->pid;
	hit.tid = who->tid;
	if (!read_arguments(&hit, regs, &text))
		return 0;
	locate(&hit, regs);
	if (hit.site.open_ended)
		announce_caller(task, who->process_key, hit.return_address);
	hit.has_text = text.address;
	if (!probe_settings.with_text || !text.address)
		send(&hit, text, 0);
	else if (!send(&hit, text, SHORT_TEXT))
		send(&hit, text, MAX_HIT_TEXT);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->pid == child->tgid &&
	    ((target_filter.with_descendants && recorded(parent)) || is_target(child)))
		notify(child, NOTICE_NEW, 0);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	if (is_target(task))
		notify(task, NOTICE_NEW, 0);
	return 0;
}

SEC("iter/task")
int list_processes(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || (task->flags & PF_KTHREAD) ||
	    (task->pid != task->tgid && target_filter.mode != TARGET_TIDS) || !is_target(task))
		return 0;

	struct notice notice = notice_of(task, NOTICE_PROCESS);

	bpf_seq_write(ctx->meta->seq, &notice, sizeof(notice));
	return 0;
}
