/* Which request a thread works for. The socket programs keep this, and wake-ups pass it on. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

struct thread_work {
	__u64 request_key; /* or 0 */
	__u64 since_ns;
	__u64 replied_ns; /* when it last began a reply */
	bool used_sockets;
	bool inherited; /* from its waker: it has read neither the request nor an answer for it */

	/*
	 * The last bytes that reached a TCP socket of this host while the thread ran. If they are
	 * its own, their reader may preempt it long before its write returns.
	 */
	__u32 delivered_seq;
	__u64 delivered_ns, delivered_to, delivered_runnable_ns;
};

static inline void work_pass_on(struct thread_work *woken, const struct thread_work *waker,
				__u64 now_ns)
{
	if (!waker->request_key || (woken->request_key && !woken->inherited) ||
	    woken->request_key == waker->request_key)
		return;
	woken->request_key = waker->request_key;
	woken->since_ns = now_ns;
	woken->inherited = true;
}
