"""HTTP/2 against nginx and on the wire. test_faults.py has what it shares with HTTP/1.1."""

import asyncio
import subprocess
from contextlib import asynccontextmanager, contextmanager
from itertools import groupby

import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived
from yarl import URL

import tilecast
from clock import on_test_clock
from helpers import program
from nginx_peer import free_port, nginx
from tap import DATA, GOAWAY, HEADERS, RST_STREAM, tapped
from tilecast import InputError, RunError
from tilecast.cli.main import main
from tilecast.client.drivers import http2_frames, remote

SESSION = {"head": "synthetic", "protocol": "h2", "predictor": "static", "solver": "fast"}


@pytest.fixture
def edge(tmp_path):
    @contextmanager
    def start(folder, *edits):
        with nginx(program("nginx"), folder, tmp_path, "h2", edits) as url, tapped(url) as tap:
            yield tap

    return start


def connected(url):
    return remote.connected(URL(url), 1, "h2")


@on_test_clock
@pytest.mark.parametrize(
    ("policy", "link"),
    [("expected", "steps:1M,100k,1M,every=2.5"), ("ilp", "700k"), ("monolithic", "300k")],
)
def test_nginx_and_virtual_time_agree_on_one_connection(package, edge, policy, link):
    session = SESSION | {"policy": policy, "bandwidth": link}
    with edge(package) as (url, wires):
        real = tilecast.stream(url, **session).summary
    virtual = tilecast.stream(package, **session).summary
    assert real.ws_psnr_db == pytest.approx(virtual.ws_psnr_db, abs=0.2)
    assert (real.bytes, real.retries) == (pytest.approx(virtual.bytes, rel=0.03), 0)
    assert real.startup_s == pytest.approx(virtual.startup_s, abs=0.01)
    _, session_wire = wires  # the first is for measurement
    assert len(session_wire.sent(HEADERS)) == real.requests


@on_test_clock
@pytest.mark.parametrize("cmcd", [True, False])
def test_the_header_charge_is_what_crosses_the_wire(package, edge, cmcd):
    with edge(package) as (url, wires):
        summary = tilecast.stream(url, policy="ilp", bandwidth="1M", cmcd=cmcd, **SESSION).summary
    wire = wires[1]
    body_bytes = sum(len(each.payload) for each in wire.received(DATA))
    overhead_bytes = (len(wire.up) + len(wire.down) - body_bytes) / summary.requests
    assert summary.header_bytes == pytest.approx(overhead_bytes, abs=6)
    assert summary.bytes == body_bytes + summary.requests * summary.header_bytes


@on_test_clock
async def test_streams_go_out_together_and_come_back_in_the_order_of_sending(tmp_path, edge):
    for name, size_bytes in {"a": 300_000, "b": 100_000, "c": 100}.items():
        (tmp_path / name).write_bytes(bytes(size_bytes))
    with edge(tmp_path) as (url, wires):
        async with connected(url) as server:
            await asyncio.gather(*map(server.read, "abca"))
    [wire] = wires
    assert [stream for stream, _ in groupby(f.stream for f in wire.received(DATA))] == [1, 3, 5, 7]
    blocks = [each.payload for each in wire.sent(HEADERS)]
    # Each is the only child of the one before it, which was still open: RFC 7540, section 6.2.
    assert [int.from_bytes(each[:4]) - 2**31 for each in blocks] == [0, 1, 3, 5]
    assert len(blocks[-1][5:]) == 3 + 4  # the fields that repeat take a byte each, and "/a" four


@on_test_clock
async def test_cancelling_resets_the_stream_and_keeps_the_connection(tmp_path, edge):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(size_bytes := 200 << 20)
    (tmp_path / "small").write_bytes(b"small")
    with edge(tmp_path) as (url, wires):
        async with connected(url) as server:
            attempts = remote.Attempts(on_progress=lambda _: large.cancel())
            await asyncio.wait([large := asyncio.create_task(server.read("large", attempts))])
            assert await server.read("small") == b"small"
    [wire] = wires
    assert wire.sent(RST_STREAM)[0] == (RST_STREAM, 1, (8).to_bytes(4))  # CANCEL
    assert len(wire.down) < size_bytes / 4


@on_test_clock
async def test_goaway_and_a_limit_on_streams_lose_nothing(tmp_path, edge):
    bodies = {str(number): bytes([number]) * 30_000 for number in range(25)}
    for name, body in bodies.items():
        (tmp_path / name).write_bytes(body)
    once = remote.Attempts(tries=1)
    with edge(tmp_path, ("keepalive_requests 1000000", "keepalive_requests 10")) as (url, wires):
        async with connected(url) as server:
            found = await asyncio.gather(*(server.read(name, once) for name in bodies))
    assert found == list(bodies.values())
    assert [len(wire.received(GOAWAY)) for wire in wires] == [1, 1, 0]

    with edge(tmp_path, ("types {", "http2_max_concurrent_streams 3; types {")) as (url, wires):
        async with connected(url) as server:
            await server.read("0")
            found = await asyncio.gather(*(server.read(name, once) for name in bodies))
    assert (found, len(wires)) == (list(bodies.values()), 1)


@asynccontextmanager
async def trickling(pause_s):
    """Answers each request with 1,000 bytes in one frame, and pauses after each 100 that it sends.

    Its first connection says nothing at all if the pause is None.
    """
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        h2 = H2Connection(H2Configuration(client_side=False))
        h2.initiate_connection()
        while (pause_s or len(writers) > 1) and (data := await reader.read(1 << 16)):
            for event in h2.receive_data(data):
                if isinstance(event, RequestReceived):
                    h2.send_headers(event.stream_id, [(":status", "200")])
                    h2.send_data(event.stream_id, bytes(1000), end_stream=True)
            answer = h2.data_to_send()
            for start in range(0, len(answer), 100):
                await asyncio.sleep(pause_s or 0)
                writer.write(answer[start : start + 100])

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for writer in writers:
            writer.close()


@on_test_clock
async def test_a_slow_frame_shows_its_progress_and_the_stream_behind_it_has_not_stalled():
    counts = []
    async with trickling(remote.TIMEOUT_S / 2) as url, connected(url) as server:
        first = server.read("a", remote.Attempts(tries=1, on_progress=counts.append))
        bodies = await asyncio.gather(first, server.read("b", remote.Attempts(tries=1)))
    assert bodies == [bytes(1000)] * 2
    assert (len(counts), counts[1] - counts[0], counts[-1]) == (11, 100, 1000)


@on_test_clock
async def test_a_silent_connection_is_replaced():
    async with trickling(None) as url, connected(url) as server:
        assert await server.read("a") == bytes(1000)


def test_a_server_without_http2_gets_one_line(url, capsys):
    secret_url = url.replace("//", "//me:hunter2@")
    assert main(["stream", secret_url, "--head=synthetic", "--bandwidth=1M", "--protocol=h2"]) == 2
    assert capsys.readouterr().err == (
        f"error: the server of {url}/manifest.mpd does not speak HTTP/2. "
        "Use --protocol http1, or a server such as nginx.\n"
    )


@on_test_clock
def test_http1_against_the_http2_port_names_the_option(tmp_path, edge):
    with edge(tmp_path) as (url, _), pytest.raises(RunError, match="use --protocol h2"):
        tilecast.stream(url, head="synthetic", bandwidth="1M")


@on_test_clock
def test_a_server_that_is_not_running_is_named_as_such():
    with pytest.raises(RunError, match=r"refused\. Is the server running"):
        tilecast.stream(f"http://localhost:{free_port()}", bandwidth="1M", **SESSION)


@on_test_clock
def test_tls_needs_a_trusted_certificate_and_an_offer_of_http2(
    small_package, tmp_path, monkeypatch
):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = [program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=test", "-newkey", "ec"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = f"ssl_certificate {certificate}; ssl_certificate_key {key};"
    edits = (
        ("8080;", "8080 ssl;"),
        ("8081 http2;", "8081 ssl http2;"),
        ("types {", files + "types {"),
    )
    monkeypatch.setattr(http2_frames, "tls_context", http2_frames.tls_context.__wrapped__)

    def play(offered, host="127.0.0.1"):
        with nginx(program("nginx"), small_package, tmp_path, offered, edits) as url:
            address = url.replace("http://127.0.0.1", f"https://{host}")
            return tilecast.stream(address, bandwidth="1M", policy="monolithic", **SESSION).summary

    with pytest.raises(RunError, match=r"certificate verify failed: self.signed"):
        play("h2")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert play("h2").complete
    with pytest.raises(RunError, match="Hostname mismatch"):
        play("h2", "localhost")
    with pytest.raises(InputError, match="does not speak HTTP/2"):
        play("http1")
