#pragma once

#include <pthread.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(pthread_mutex_t *, pthread_mutex_unlock)

/* Holds the mutex to the end of the scope. */
#define HOLD(mutex)                                                                       \
	_cleanup_(pthread_mutex_unlockp) __attribute__((unused)) pthread_mutex_t *held_ = \
		(pthread_mutex_lock(mutex), mutex)
