/* The signals that ask us to stop: SIGINT, SIGTERM, and SIGHUP unless nohup has it ignored. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

/* From now on they stay pending, and do not end the program. `usual_mask` may be NULL. */
void stop_signals_block(sigset_t *usual_mask);
/* Blocks them likewise, and opens a non-blocking signalfd for them. */
struct error *stop_signals_open(int *fd, sigset_t *usual_mask);
bool stop_signal_is_pending(void);

/* Starts a thread that takes no signals. Returns an errno value, or 0. */
int start_quiet_thread(pthread_t *thread, void *(*function)(void *), void *argument);
