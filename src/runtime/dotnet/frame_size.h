/* Small optimised methods keep no frame pointer, and are stepped over by their size. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * From a method's UNWIND_INFO: the bytes of its frame at a call, with the return address. It is 0
 * if the frame pointer is to be followed, as it always is on arm64.
 */
uint32_t clr_frame_bytes(pid_t tid, uint64_t unwind_info);
