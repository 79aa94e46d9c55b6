"""The limit that `ulimit -v` or `ulimit -d` puts on this process."""

import sys


def memory_limit() -> int | None:
    """In bytes. Only Linux enforces one."""
    if sys.platform != "linux":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)
