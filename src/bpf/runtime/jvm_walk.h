/* Finds the virtual thread that a thread carries. The programs for sockets use it too. */
#pragma once

#include "bpf/layouts/jvm.h"

/* Gives 0 where it fails. */
typedef __u64 jvm_word_reader(__u32 tid, __u64 address);

/* Returns its id, or 0. */
static inline __attribute__((always_inline)) __u64
jvm_virtual_thread(const volatile struct jvm_layout *jvm, jvm_word_reader *word, __u32 tid,
		   __u64 thread_pointer)
{
	__u64 thread = word(tid, thread_pointer + jvm->tls_offset);
	__u64 object = word(tid, word(tid, thread + jvm->thread_handle));
	__u64 class = word(tid, object + jvm->virtual_thread.offset) & jvm->virtual_thread.mask;

	return class == jvm->virtual_thread.value ? word(tid, object + jvm->thread_id) : 0;
}

#ifdef __bpf__
static __always_inline __u64 jvm_own_word(__u32 tid, __u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}
#endif
