#include "host/syscall_names.h"

#include <stddef.h>
#include <sys/syscall.h>

const char *syscall_name(long number)
{
	static const char *const names[CALL_NUMBER_LIMIT] = {
#define NATIVE_CALL(number, name) [number] = (name),
#define COMPAT_CALL(number, name, twin, same) \
	[COMPAT_CALL_BASE + (number)] = (same) ? NULL : (name),
#include "syscalls.inc"
	};

	return number >= 0 && number < CALL_NUMBER_LIMIT ? names[number] : NULL;
}
