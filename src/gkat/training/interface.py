"""The network interface on which the processes of several hosts listen for each other.

gloo listens at the address of the host's name. Debian and Ubuntu map that name to loopback, which
no other host can reach.
"""

import os
import socket
import sys
from contextlib import suppress

from torch import distributed as dist

VARIABLE = "GLOO_SOCKET_IFNAME"
_KEY, _LOOPBACK = "gkat/address", "127.0.0.1"
_SIOCGIFADDR = 0x8915


def choose_interface(store: dist.Store, rank: int, size: int) -> None:
    """Every process calls this. It overrules neither the user nor a name that others can reach."""
    own = _address_towards(os.environ.get("MASTER_ADDR", _LOOPBACK))
    if rank == size - 1:
        store.set(_KEY, own)
    if VARIABLE in os.environ or not _is_loopback(_address_towards(socket.gethostname())):
        return
    if _is_loopback(own):  # On the first host, MASTER_ADDR may be that same name.
        own = _address_towards(store.get(_KEY).decode())
    if not _is_loopback(own) and (name := _interface_with(own)):
        os.environ[VARIABLE] = name


def _is_loopback(address: str) -> bool:
    return address.startswith("127.")


def _address_towards(host: str) -> str:
    """Connecting a datagram socket picks a route, and sends nothing."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))
        return probe.getsockname()[0]
    return _LOOPBACK


def _interface_with(address: str) -> str | None:
    if sys.platform != "linux":
        return None
    import fcntl

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # It has no address.
                answer = fcntl.ioctl(probe, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))
                if socket.inet_ntoa(answer[20:24]) == address:
                    return name
    return None
