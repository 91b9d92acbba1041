"""Servers that misbehave, in either version of HTTP."""

import asyncio
import gzip
import json

import pytest
from aiohttp import web
from yarl import URL

import tilecast
from clock import on_test_clock
from faulty import serving
from tilecast import InputError, RunError
from tilecast.client.drivers import remote

SESSION = {"head": "synthetic", "bandwidth": "50M", "predictor": "static", "rtt_ms": 10}
ILP = SESSION | {"policy": "ilp", "solver": "fast", "decision_ms": 10}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(remote, "TIMEOUT_S", 1)
    monkeypatch.setattr(remote, "PATIENCE_S", 3)


@pytest.fixture(params=["http1", "h2"])
def protocol(request):
    return request.param


def once(respond):
    async def fault(request, earlier, server):
        is_hit = request.path.endswith("00001/t2-q22.m4s") and not earlier
        return await respond(request, server) if is_hit else None

    return fault


async def status(code):
    return web.Response(status=code)


async def cut_off(request, _):
    response = web.StreamResponse(headers={"Content-Length": "5000"})
    await response.prepare(request)
    await response.write(b"x" * 700)
    request.transport.close()
    return response


async def restart(_, server, pause_s=1.2):
    async def later():
        await server["stop"]()
        await asyncio.sleep(pause_s)
        await server["start"](server["port"])

    server["task"] = asyncio.create_task(later())


def never(part):
    async def fault(request, earlier, server):
        return web.Response(status=404) if part in request.path else None

    return fault


async def played(package, fault, **session):
    async with serving(package, fault, session.get("protocol", "http1")) as url:
        return await tilecast.stream_async(url, **session)


@on_test_clock
async def test_a_passing_fault_costs_a_retry_and_no_quality(small_package, protocol):
    async def close_each(request, *_):
        body = (small_package / request.path[1:]).read_bytes()
        return web.Response(body=body, headers={"Connection": "close"})

    faults = [
        once(lambda *_: status(404)),
        once(lambda *_: status(503)),
        once(lambda *_: asyncio.sleep(5)),
        once(cut_off),
        close_each,
        once(restart),
    ]
    session = ILP | {"protocol": protocol}
    *runs, restarted = await asyncio.gather(*(played(small_package, f, **session) for f in faults))
    clean = (await played(small_package, never("no such file"), **session)).summary
    assert {run.summary.ws_psnr_db for run in (*runs, restarted)} == {clean.ws_psnr_db}
    assert [run.summary.retries for run in runs] == [1, 1, 1, 1, 0]
    charges = [run.summary.bytes - clean.bytes for run in runs]
    assert charges == [*[clean.header_bytes] * 3, clean.header_bytes + 700, 0]
    assert restarted.summary.retries > 1


@on_test_clock
async def test_a_signature_stays_whole_a_pause_is_kept_and_gzip_is_charged_as_sent(
    tmp_path, protocol
):
    asked, packed = [], gzip.compress(b"x" * 100_000)

    async def answer(request, earlier, _):
        asked.append((request.raw_path, asyncio.get_running_loop().time()))
        if not earlier:
            return web.Response(status=503, headers={"Retry-After": "1"})
        return web.Response(body=packed, headers={"Content-Encoding": "gzip"})

    async with (
        serving(tmp_path, answer, protocol) as url,
        remote.connected(URL(url), 1, protocol) as server,
    ):
        body = await server.read("a.m4s?sig=a%2Fb%3D", attempts := remote.Attempts())
    assert [path for path, _ in asked] == ["/a.m4s?sig=a%2Fb%3D"] * 2
    assert asked[1][1] - asked[0][1] > 0.9
    assert (len(body), attempts.crossed_bytes) == (100_000, len(packed))


@on_test_clock
async def test_a_password_and_a_token_go_to_their_own_server_only(tmp_path, protocol):
    asked = []

    async def note(request, *_):
        asked.append((request.raw_path, request.headers.get("Authorization")))
        return web.Response()

    async with serving(tmp_path, note, protocol) as own, serving(tmp_path, note, protocol) as other:
        # The example of RFC 7617.
        address = own.replace("//", "//Aladdin:open%20sesame@") + "?token=a%2Fb"
        async with remote.connected(remote.manifest_url(address), 1, protocol) as server:
            await server.read("a.m4s")
            await server.read(f"{other}/b.m4s")
    assert asked == [("/a.m4s?token=a%2Fb", "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="), ("/b.m4s", None)]


@on_test_clock
@pytest.mark.parametrize("is_packed", [False, True])
async def test_a_body_over_the_limit_is_refused(tmp_path, monkeypatch, protocol, is_packed):
    monkeypatch.setattr(remote, "MAX_BODY_BYTES", 1 << 20)

    async def answer(*_):
        if is_packed:
            body = gzip.compress(bytes(2 << 20))
            return web.Response(body=body, headers={"Content-Encoding": "gzip"})
        return web.Response(body=bytes(2 << 20))

    async with (
        serving(tmp_path, answer, protocol) as url,
        remote.connected(URL(url), 1, protocol) as server,
    ):
        with pytest.raises(InputError, match="passes the limit of 1 MiB"):
            await server.read("a.m4s")


@on_test_clock
async def test_something_else_is_shown_for_a_file_that_never_comes(small_package, scene, tmp_path):
    one_quality, every_quality, scheduled, no_fallback = await asyncio.gather(
        played(small_package, never("00001/t2-q22"), **ILP),
        played(small_package, never("00001/t2-"), out=tmp_path, **ILP),
        played(small_package, never("/t2-"), **SESSION),
        played(small_package, never("00002/fallback"), **SESSION),
    )
    assert [row.qps[2] for row in one_quality.segments] == [22, 42, 22]
    assert (one_quality.summary.retries, one_quality.summary.lost) == (4, 1)
    assert [row.qps[2] for row in every_quality.segments] == [22, None, 22]
    exact_db = tilecast.score(tmp_path, scene, jobs=1).ws_psnr_db
    assert exact_db == pytest.approx(every_quality.summary.ws_psnr_db, abs=0.1)
    assert ({row.qps[2] for row in scheduled.segments}, scheduled.summary.stall_s) == ({None}, 0)
    assert (no_fallback.summary.complete, no_fallback.summary.lost) == (True, 1)


@on_test_clock
async def test_a_server_that_is_gone_ends_the_session_with_its_log_and_no_password(
    small_package, tmp_path, protocol
):
    async def die(request, earlier, server):
        if "00002/" in request.path and "task" not in server:
            await restart(request, server, pause_s=99)

    async with serving(small_package, die, protocol) as url:
        secret_url = url.replace("//", "//me:hunter2@") + "/manifest.mpd?token=hunter2"
        session = ILP | {"buffer_target_s": 1, "buffer_max_s": 0.5, "protocol": protocol}
        with pytest.raises(RunError, match=r"refused.*Nothing has come for 3 s") as failure:
            await tilecast.stream_async(secret_url, out=tmp_path, **session)
    summary = (tmp_path / "summary.json").read_text()
    assert "hunter2" not in summary + str(failure.value)
    assert (json.loads(summary)["complete"], json.loads(summary)["played_s"]) == (False, 2)
