/* Tells a task's signal from the kernel's, for which the current task may be only a bystander. */
#pragma once

#include "bpf/bcc/kernel.h"
#include "bpf/bcc/signals.h"
#include "bpf/syscall.h"

/* What the kernel may pass in place of a siginfo. */
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
/* The kernel's own codes are above 0, and from SI_TIMER down to SI_SIGIO. */
#define SI_TIMER (-2)
#define SI_SIGIO (-5)

static __always_inline bool is_signal_call(const volatile struct signal_calls *calls, int number)
{
	return number == calls->kill || number == calls->tkill || number == calls->tgkill ||
	       number == calls->sigqueue || number == calls->tgsigqueue ||
	       number == calls->pidfd_send;
}

/* In signal_generate. */
static __always_inline bool signal_comes_from_task(const struct kernel_siginfo___tools *info,
						   const volatile struct signal_calls *calls)
{
	/* SIGPIPE comes without a siginfo, and on some kernels so does a plain kill(). */
	if ((__u64)info == SEND_SIG_NOINFO) {
		const __u64 *regs = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
		int number = -1;

		bpf_probe_read_kernel(&number, sizeof(number), regs + ARCH_REG_SYSCALL);
		return is_signal_call(calls, native_number(number));
	}

	int code = BPF_CORE_READ(info, si_code);

	return (__u64)info != SEND_SIG_PRIV && code <= 0 && (code > SI_TIMER || code < SI_SIGIO);
}
