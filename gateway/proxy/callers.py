"""Whether a request without a key comes from the person: from this machine, directly, and under their own account."""

import asyncio
import ipaddress
import os
import socket
import struct
import sys
from contextlib import suppress
from weakref import WeakKeyDictionary

from aiohttp import web

from gateway.core.origins import is_loopback

Address = tuple[str, int]

_FORWARDING = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "CF-Connecting-IP")
_verdicts: WeakKeyDictionary[asyncio.Task[None], bool] = WeakKeyDictionary()  # aiohttp has a task for each connection


async def why_key_is_needed(request: web.Request, *, trust_loopback: bool) -> str:
    """Return why the caller is not known to be the person, or "" if it is."""
    if not is_loopback(request.remote) or request.transport is None:
        return "it comes from another machine"
    if any(name in request.headers for name in _FORWARDING):
        return "it came through a reverse proxy"
    if not trust_loopback and request.task not in _verdicts:
        caller, server = (request.transport.get_extra_info(end)[:2] for end in ("peername", "sockname"))
        _verdicts[request.task] = await _is_own_account(caller, server)
    if trust_loopback or _verdicts[request.task]:
        return ""
    return "it does not come from the gateway's own account ([server] trust_loopback = true admits every account)"


async def _is_own_account(caller: Address, server: Address) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):  # some kernels and sandboxes lack the call
            return socket_owner(caller, server) in (os.geteuid(), 0)  # root can read the home anyway
    return await asyncio.to_thread(is_held_by_own_process, caller, server)


def socket_owner(caller: Address, server: Address) -> int | None:
    """Ask Linux for the user id of the caller's socket, as sock_diag(7) describes. None if it has been closed."""
    source, target = (ipaddress.ip_address(host.removeprefix("::ffff:")) for host, _ in (caller, server))
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    query = struct.pack("=BBxxI", family, socket.IPPROTO_TCP, 0xFFFFFFFF)  # in any state
    query += struct.pack("!HH16s16sIq", caller[1], server[1], source.packed, target.packed, 0, -1)  # no cookie
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, 4) as kernel:  # NETLINK_SOCK_DIAG
        kernel.send(struct.pack("=IHH8x", 16 + len(query), 20, 1) + query)  # SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST
        answer = kernel.recv(4096, socket.MSG_DONTWAIT)
    if struct.unpack_from("=H", answer, 4) != (20,):
        raise OSError("the kernel does not know that socket")
    ports, user, inode = struct.unpack_from("=4s56xII", answer, 20)
    # A closed socket reads as root's, and one that is gone as whichever listens on its port.
    return int(user) if inode and ports == query[8:12] else None


def is_held_by_own_process(caller: Address, server: Address) -> bool:
    """Look for the caller's socket among this account's processes. It works on any system, and takes longer."""
    import psutil

    account = psutil.Process().username()
    for process in reversed(list(psutil.process_iter())):
        with suppress(psutil.Error):
            for each in process.net_connections("tcp") if process.username() == account else ():
                ends = [(end[0].removeprefix("::ffff:"), end[1]) for end in (each.laddr, each.raddr) if end]
                if ends == [caller, server]:
                    return True
    return False
