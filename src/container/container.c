#include "container/container.h"

#include "base/alloc.h"

char *container_full_name(const struct container *container)
{
	return xasprintf("%s%s%s%s%s", container->namespace, *container->namespace ? "/" : "",
			 container->pod, *container->pod ? "/" : "", container->name);
}
