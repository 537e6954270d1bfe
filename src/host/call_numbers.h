/* How we number system calls: as the 64-bit kernel does, and after those the 32-bit ones. */
#pragma once

#define MAX_SYSCALLS 512
#define COMPAT_CALL_BASE MAX_SYSCALLS
#define CALL_NUMBER_LIMIT (COMPAT_CALL_BASE + MAX_SYSCALLS)
