"""The answers with which a real API server turns a call down."""

from aiohttp import web

from stress.observer.protocol import Call


def refusal(call: Call, status: int) -> web.Response:
    what = f'{call.kind.partition("/")[0]} "{call.name}"'
    if status == 429:
        reply = answer(429, "TooManyRequests", "Too many requests, please try again later.")
        reply.headers["Retry-After"] = "1"
        return reply
    if status == 403:
        quota = f"requested: count/{call.kind}=1, used: count/{call.kind}=1, limited: 1"
        return answer(403, "Forbidden", f"{what} is forbidden: exceeded quota: objects, {quota}")
    return answer(500, "InternalError", "Internal error occurred: etcdserver: leader changed")


def answer(status: int, reason: str, message: str) -> web.Response:
    """Clients that ask for protobuf take JSON too."""
    body = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    fields = {"message": message, "reason": reason, "code": status}
    return web.json_response({**body, **fields}, status=status)
