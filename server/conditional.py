"""Answers a request for a file, with its coding, conditions and range (RFC 9110, 12 to 14)."""

import re

from aiohttp import ETag, hdrs, web

from tilecast.server.files import ANY_ORIGIN, File

_CONDITIONS = (hdrs.IF_MATCH, hdrs.IF_NONE_MATCH, hdrs.IF_MODIFIED_SINCE, hdrs.IF_UNMODIFIED_SINCE)
_ONE_RANGE = re.compile(r"bytes=(?!-$)(\d{0,20})-(\d{0,20})", re.ASCII)
_CODING = re.compile(r"([\w*-]+)(\s*;\s*q=0(?!\.0*[1-9]))?[^,]*")  # its name, and a weight of 0


def respond(request: web.BaseRequest, file: File) -> web.Response:
    headers = request.headers
    # A range counts the plain file's bytes, which is what a client that seeks expects.
    if file.is_compressible and hdrs.RANGE not in headers and _accepts_gzip(request):
        file = file.compressed()
    if not headers.keys().isdisjoint(_CONDITIONS):  # one test, as most requests have none
        if _precondition_fails(request, file):
            return web.Response(status=412, headers=ANY_ORIGIN)
        if _is_unchanged(request, file):
            return web.Response(status=304, headers=file.headers)
    if hdrs.RANGE not in headers or (part := _wanted_part(request, file)) is None:
        return web.Response(body=file.body, headers=file.headers)

    span = f"{part[0]}-{part[-1]}" if part else "*"
    about_range = {
        "Content-Range": f"bytes {span}/{len(file.body)}",
        "Access-Control-Expose-Headers": "Content-Range",
    }
    if not part:
        no_store = {"Cache-Control": "no-store"}
        return web.Response(status=416, headers=ANY_ORIGIN | no_store | about_range)
    body = file.body[part.start : part.stop]
    return web.Response(status=206, body=body, headers=file.headers | about_range)


def _accepts_gzip(request: web.BaseRequest) -> bool:
    """aiohttp's own compression takes `gzip;q=0`, which is a refusal, for a yes."""
    codings = _CODING.findall(request.headers.get(hdrs.ACCEPT_ENCODING, "").lower())
    accepted = {name: not zero_weight for name, zero_weight in codings}
    return accepted.get("gzip", accepted.get("*", False))


def _precondition_fails(request: web.BaseRequest, file: File) -> bool:
    if request.if_match is not None:
        return not any(tag.value == "*" or tag == ETag(file.etag) for tag in request.if_match)
    since = request.if_unmodified_since
    return since is not None and file.modified_s > since.timestamp()


def _is_unchanged(request: web.BaseRequest, file: File) -> bool:
    if request.if_none_match is not None:
        return any(tag.value in ("*", file.etag) for tag in request.if_none_match)
    since = request.if_modified_since
    return since is not None and file.modified_s <= since.timestamp()


def _wanted_part(request: web.BaseRequest, file: File) -> range | None:
    """The offsets to send, or None if the answer is the whole file.

    aiohttp's `http_range` reads `bytes=-0`, which asks for no bytes, as if it asked for all.
    """
    wanted = _ONE_RANGE.fullmatch(request.headers[hdrs.RANGE])
    current = None, file.headers["Etag"], file.headers["Last-Modified"]
    if not wanted or request.method != "GET" or request.headers.get(hdrs.IF_RANGE) not in current:
        return None
    (first, last), size = wanted.groups(), len(file.body)
    if not first:
        return range(max(size - int(last), 0), size)
    return range(int(first), min(int(last or size) + 1, size))
