"""Which certificates the members show, and whether they still take an earlier client's."""

import asyncio
import ssl
from contextlib import closing

from stress.observer.protocol import ServedTls, Watch
from stress.observer.tls import Credentials
from stress.observer.watcher import Watcher

TIMEOUT_S = 2.0


async def served_tls(
    watcher: Watcher, watch: Watch, earlier: Credentials | None
) -> dict[str, ServedTls]:
    async def of_member(ip: str) -> ServedTls | None:
        shown, is_open_to_all = await _shake_hands(ip, watch.client_port, None)
        to_peers, _ = await _shake_hands(ip, watch.peer_port, None)
        again, is_served = await _shake_hands(ip, watch.client_port, earlier)
        if not shown or again != shown:  # it is down, or restarted meanwhile
            return None
        return ServedTls(
            certificates=[shown, *filter(None, [to_peers])],
            trusts_earlier_client=is_served and not is_open_to_all,
        )

    endpoints = list(watcher.endpoints.values())
    found = await asyncio.gather(*(of_member(each.ip) for each in endpoints))
    return {each.pod: served for each, served in zip(endpoints, found, strict=True) if served}


async def _shake_hands(ip: str, port: int, client: Credentials | None) -> tuple[str, bool]:
    """Return the server's certificate, and whether it then answered a request.

    Under TLS 1.3 a server shows its certificate before it judges the client's.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # it is only looked at
    context.set_alpn_protocols(["http/1.1"])
    certificate = ""
    try:
        async with asyncio.timeout(TIMEOUT_S):
            reader, writer = await asyncio.open_connection(
                ip, port, ssl=client.shown_in(context) if client else context
            )
            with closing(writer):
                shown = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
                certificate = ssl.DER_cert_to_PEM_cert(shown)
                writer.write(b"GET /version HTTP/1.0\r\n\r\n")
                return certificate, bool(await reader.read(1))
    except OSError:
        return certificate, False
