#include "probe/lock_functions.h"

#include <pthread.h>
#include <string.h>

#include "base/cleanup.h"

#define MUTEX sizeof(pthread_mutex_t)
#define RWLOCK sizeof(pthread_rwlock_t)

static const struct lock_function lock_functions[] = {
	{ "pthread_mutex_lock", MUTEX, 0, false, true },
	{ "pthread_mutex_trylock", MUTEX, 0, false, true },
	{ "pthread_mutex_timedlock", MUTEX, 0, false, true },
	{ "pthread_mutex_clocklock", MUTEX, 0, false, true },
	{ "pthread_mutex_unlock", MUTEX, 0, true, false },
	{ "pthread_rwlock_rdlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_tryrdlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_timedrdlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_clockrdlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_wrlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_trywrlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_timedwrlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_clockwrlock", RWLOCK, 0, false, true },
	{ "pthread_rwlock_unlock", RWLOCK, 0, true, false },
	{ "pthread_cond_wait", MUTEX, 1, true, true },
	{ "pthread_cond_timedwait", MUTEX, 1, true, true },
	{ "pthread_cond_clockwait", MUTEX, 1, true, true },
};

const struct lock_function *lock_function_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(lock_functions); i++)
		if (strcmp(name, lock_functions[i].name) == 0)
			return &lock_functions[i];
	return NULL;
}
