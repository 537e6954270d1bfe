/* What differs between x86-64 and arm64. The BPF programs include this too. */
#pragma once

/* User registers are an array of 64-bit words, in the order of the kernel's struct pt_regs. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)

#define ARCH_X86_64 1
#define ARCH_REG_COUNT 21
/* How many of them a perf event's BPF program is given. */
#define ARCH_PERF_REG_COUNT 21
#define ARCH_REG_PC 16
#define ARCH_REG_SP 19
#define ARCH_REG_FP 4
#define ARCH_REG_SYSCALL 15
#define ARCH_SYSCALL_ARG_REGS       \
	{                           \
		14, 13, 12, 7, 9, 8 \
	}
#define ARCH_COMPAT_SYSCALL_ARG_REGS \
	{                            \
		5, 11, 12, 13, 14, 4 \
	}
/* For each DWARF register number, its index in the array. */
#define ARCH_DWARF_REGS                                                  \
	{                                                                \
		10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 \
	}
/* A function may keep data this far below the stack pointer. */
#define ARCH_RED_ZONE 128
#define ARCH_IS_32_BIT(regs) (((regs)[17] & 0xffff) == 0x23)
/* The instruction before a return address, and how far from that address a direct call leads. */
struct arch_call {
	unsigned char opcode;
	int distance;
} __attribute__((packed));
#define ARCH_IS_DIRECT_CALL(call) ((call).opcode == 0xe8)
#define ARCH_CALL_DISTANCE(call) ((long long)(call).distance)

#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)

#define ARCH_ARM64 1
#define ARCH_REG_COUNT 36
#define ARCH_PERF_REG_COUNT 34
#define ARCH_REG_PC 32
#define ARCH_REG_SP 31
#define ARCH_REG_FP 29
#define ARCH_REG_SYSCALL 35
/* A system call's result overwrites x0, so its first argument is read from orig_x0. */
#define ARCH_SYSCALL_ARG_REGS     \
	{                         \
		34, 1, 2, 3, 4, 5 \
	}
#define ARCH_COMPAT_SYSCALL_ARG_REGS ARCH_SYSCALL_ARG_REGS
#define ARCH_DWARF_REGS                                                                           \
	{                                                                                         \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
			23, 24, 25, 26, 27, 28, 29, 30, 31                                        \
	}
#define ARCH_RED_ZONE 0
#define ARCH_IS_32_BIT(regs) (((regs)[33] & 0x10) != 0)
struct arch_call {
	unsigned int word;
};
#define ARCH_IS_DIRECT_CALL(call) ((call).word >> 26 == 0x25)
#define ARCH_CALL_DISTANCE(call) ((long long)((int)((call).word << 6) >> 4) - 4)

#else
#error "wallprof runs on x86-64 and arm64"
#endif

/* The number of the system call in progress; negative in an interrupt or a page fault. */
#define ARCH_SYSCALL(regs) ((int)(regs)[ARCH_REG_SYSCALL])
