import gzip
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import psutil
import pytest

import tilecast
from helpers import TILECAST, TINY, counting, program, wait_for, write_video
from nginx_peer import nginx

PAST, FUTURE = "Sat, 01 Jan 2000 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port))


@contextmanager
def command(folder, *options):
    words = [*TILECAST, "serve", folder, "--port=0", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            yield server
        finally:
            server.kill()


def get(url, path, method="GET", **headers):
    """Sends the path exactly as it is written."""
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def first(package, pattern):
    path = min(package.rglob(pattern))
    return "/" + path.relative_to(package).as_posix(), path.read_bytes()


@pytest.mark.parametrize(
    ("pattern", "content_type", "cache"),
    [
        ("*.mpd", "application/dash+xml", "no-cache"),
        ("*.json", "application/json", "no-cache"),
        ("*.mp4", "video/mp4", "immutable"),
        ("*.m4s", "video/iso.segment", "immutable"),
        ("*.npz", "application/octet-stream", "immutable"),
        ("*.jpg", "image/jpeg", "no-cache"),
    ],
)
def test_files_come_with_their_type_and_caching(package, url, pattern, content_type, cache):
    path, body = first(package, pattern)
    response = get(url, path)
    assert response.body == body
    assert response.headers["Content-Type"] == content_type
    assert cache in response.headers["Cache-Control"]
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert get(url, path, "HEAD").headers["Content-Length"] == str(len(body))


def test_ranges(package, url):
    path, body = first(package, "*.m4s")
    part = get(url, path, Range="bytes=10-19")
    assert (part.status, part.body) == (206, body[10:20])
    assert part.headers["Content-Range"] == f"bytes 10-19/{len(body)}"
    assert get(url, path, Range="bytes=-5").body == body[-5:]
    beyond = get(url, path, Range=f"bytes={len(body)}-")
    assert (beyond.status, beyond.headers["Cache-Control"]) == (416, "no-store")
    assert get(url, path, Range=f"bytes=-{len(body) + 1}").body == body
    assert get(url, path, Range=f"bytes=3-{len(body) + 9}").body == body[3:]
    for validator in (part.headers["ETag"], part.headers["Last-Modified"]):
        assert get(url, path, Range="bytes=0-0", If_Range=validator).body == body[:1]


def test_a_range_of_the_last_zero_bytes_cannot_be_satisfied(package, url):
    path, body = first(package, "*.m4s")
    response = get(url, path, Range="bytes=-0")
    assert (response.status, response.headers["Content-Range"]) == (416, f"bytes */{len(body)}")


def test_a_range_that_is_stale_or_not_understood_gets_the_whole_file(package, url):
    path, body = first(package, "*.m4s")
    assert get(url, path, Range="bytes=0-1", If_Range='"stale"').body == body
    assert get(url, path, Range="bytes=0-1", If_Range=FUTURE).body == body
    assert get(url, path, Range="items=0-1").body == body
    assert get(url, path, Range="bytes=-").body == body
    assert get(url, path, Range="bytes=0-1,5-6").body == body
    assert get(url, path, "HEAD", Range="bytes=0-1").status == 200


@pytest.mark.parametrize(
    ("conditions", "status"),
    [
        ({"If-None-Match": '"other", {ETag}'}, 304),
        ({"if-none-match": "W/{ETag}"}, 304),
        ({"If-None-Match": "*"}, 304),
        ({"If-None-Match": '"other"', "If-Modified-Since": FUTURE}, 200),
        ({"If-Modified-Since": "{Last-Modified}"}, 304),
        ({"If-Modified-Since": PAST}, 200),
        ({"If-Match": "{ETag}", "If-Unmodified-Since": PAST}, 200),
        ({"If-Match": "*"}, 200),
        ({"If-Match": "W/{ETag}"}, 412),
        ({"If-Unmodified-Since": "{Last-Modified}"}, 200),
        ({"If-Unmodified-Since": PAST}, 412),
    ],
    ids=str,
)
def test_conditions_are_judged_as_rfc_9110_says(url, conditions, status):
    validators = get(url, "/manifest.mpd").headers
    headers = {name: value.format_map(validators) for name, value in conditions.items()}
    assert get(url, "/manifest.mpd", **headers).status == status


@pytest.mark.parametrize(
    ("accepted", "coding"),
    [
        *((each, "gzip") for each in ("gzip", "br, GZIP;q=0.05", "*")),
        *((each, None) for each in ("", "br", "gzip;q=0", "*, gzip ; q=0.00", "*;q=0, identity")),
    ],
)
def test_the_mpd_is_gzipped_only_for_a_client_that_accepts_it(url, accepted, coding):
    headers = get(url, "/manifest.mpd", Accept_Encoding=accepted).headers
    assert (headers["Content-Encoding"], headers["Vary"]) == (coding, "Accept-Encoding")


def test_each_coding_of_the_mpd_has_its_own_etag_and_a_range_is_of_the_plain_one(url):
    ask = partial(get, url, "/manifest.mpd", Accept_Encoding="gzip")
    plain, packed = get(url, "/manifest.mpd"), ask()
    statuses = [ask(If_None_Match=each.headers["ETag"]).status for each in (plain, packed)]
    assert statuses == [200, 304]
    assert ask(Range="bytes=0-9").body == plain.body[:10]
    assert ask(Range="bytes=0-9", If_Range=packed.headers["ETag"]).body == plain.body


def test_preflight_health_and_methods(url):
    preflight = get(url, "/manifest.mpd", "OPTIONS", Access_Control_Request_Headers="range")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, "*")
    assert get(url, "/health").status == 200
    assert get(url, "/manifest.mpd", "PUT").status == 405


@pytest.fixture
def folder(tmp_path):
    video = write_video(tmp_path / "a&b.mp4", counting(3))
    tilecast.prepare(video, tmp_path / "served" / "one", **TINY)
    return tmp_path / "served"


def test_a_folder_offers_each_package_once_it_is_whole(folder):
    name = "two & #2"
    with tilecast.serving(folder) as url:
        shutil.copytree(folder / "one", folder / name, ignore=shutil.ignore_patterns("*.mpd"))
        assert get(url, f"/{quote(name)}/package.json").status == 404
        shutil.copy(folder / "one" / "manifest.mpd", folder / name)
        assert get(url, f"/{quote(name)}/manifest.mpd").status == 200
        page = get(url, "/").body.decode()
    assert f'<a href="./{quote(name)}/manifest.mpd">two &amp; #2/manifest.mpd</a>' in page
    assert "a&amp;b.mp4" in page


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_nothing_outside_a_package_is_served(folder):
    media = next(folder.glob("one/media-*"))
    (folder / "private").mkdir()
    for place in (folder.parent, folder, folder / "private", folder / "one"):
        (place / "secret.mp4").write_text("secret")
    (media / "link.mp4").symlink_to(folder / "secret.mp4")
    (media / "00009").symlink_to(folder / "private")
    paths = [
        *("/secret.mp4", "/private/secret.mp4", "/one/secret.mp4", "/one/", f"/one/{media.name}/"),
        *("/../secret.mp4", "/one/../secret.mp4", "/one/%2e%2e/secret.mp4", "/one/..%2fsecret.mp4"),
        *(f"/one/{media.name}/link.mp4", f"/one/{media.name}/00009/secret.mp4"),
        *(
            f"/one/{folder}/secret.mp4",
            "/one/manifest.mpd%00",
            f"/one/{media.name}/{'a' * 300}.mp4",
        ),
    ]
    (folder / "one" / "manifest.mpd.gz").write_text("secret")
    with tilecast.serving(folder) as url:
        assert b"MPD" in gzip.decompress(get(url, "/one/manifest.mpd", Accept_Encoding="gzip").body)
        assert {path: get(url, path).status for path in paths} == dict.fromkeys(paths, 404)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_listens_on_loopback_and_stops_cleanly(package, stop):
    with command(package, "--workers=2") as server:
        url = server.stdout.readline().decode().strip()
        assert get(url, urlsplit(url).path).status == 200
        assert {c.laddr.ip for c in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
        with connect(url):
            server.send_signal(stop)
            assert server.wait(10) == 0
        assert server.stderr.read() == b""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_the_printed_urls_are_percent_encoded_and_answered(small_package, tmp_path):
    names = {
        "100%25": "100%2525",
        "café": "caf%C3%A9",
        os.fsdecode(b"caf\xe9"): "caf%E9",
        "my trip": "my%20trip",
    }
    for name in names:
        (tmp_path / name).symlink_to(small_package)
    with command(tmp_path) as server:
        for encoded in names.values():
            url = server.stdout.readline().decode().strip()
            assert urlsplit(url).path == f"/{encoded}/manifest.mpd"
            assert get(url, urlsplit(url).path).status == 200
        assert 'href="./caf%E9/manifest.mpd"' in get(url, "/").body.decode()


@pytest.mark.realtime
@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")
def test_at_the_limit_of_open_files_it_warns_once_and_recovers(small_package):
    def status(connection):
        with suppress(ConnectionError):
            connection.request("GET", "/manifest.mpd")
            with connection.getresponse() as response:
                response.read()
                return response.status

    with command(small_package) as server:
        url, process = server.stdout.readline().decode(), psutil.Process(server.pid)
        assert get(url, "/health").status == 200
        process.rlimit(psutil.RLIMIT_NOFILE, (limit := process.num_fds() + 10, limit))
        with ExitStack() as stack:
            clients = [HTTPConnection(urlsplit(url).netloc) for _ in range(30)]
            for client in clients:
                stack.callback(client.close)
            assert {status(client) for client in clients} == {200, 503, None}
            assert status(clients[0]) == 503
        wait_for(lambda: process.num_fds() < limit - 5)
        assert get(url, "/manifest.mpd").status == 200
        server.terminate()
        (warning,) = server.stderr.read().decode().splitlines()
    assert "Too many open files" in warning


@pytest.mark.parametrize(
    "sent", [b"", b"GET /health HT", b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n"]
)
def test_an_idle_connection_is_closed(small_package, monkeypatch, sent):
    monkeypatch.setattr("tilecast.server.connection.IDLE_S", 0.1)
    with tilecast.serving(small_package) as url, connect(url) as connection:
        connection.settimeout(60)
        with suppress(ConnectionError):  # on a busy machine, it may close before we send
            connection.sendall(sent)
            while connection.recv(4096):
                pass


@pytest.mark.parametrize("count", [0, 1, 3, 100])
def test_requests_sent_before_a_half_close_are_all_answered(package, url, count):
    path, body = first(package, "*.m4s")
    with connect(url) as connection:
        connection.settimeout(60)  # sooner than an idle connection would be closed
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode() * count)
        connection.shutdown(socket.SHUT_WR)
        received = connection.makefile("rb").read()
    assert (received.count(b"HTTP/1.1 "), received.count(body)) == (count, count)


def test_the_manuals_nginx_gives_the_same_types_and_caching(package, url, tmp_path):
    with nginx(program("nginx"), package, tmp_path) as other:
        for pattern in ("*.mpd", "*.json", "*.mp4", "*.m4s", "*.npz"):
            ours, theirs = (get(each, first(package, pattern)[0]).headers for each in (url, other))
            for name in ("Content-Type", "Cache-Control", "Access-Control-Allow-Origin"):
                assert theirs[name] == ours[name]


def test_the_manuals_nginx_gzips_the_mpd_alike_and_lets_it_be_revalidated(package, url, tmp_path):
    ask = partial(get, path="/manifest.mpd", Accept_Encoding="gzip")
    with nginx(program("nginx"), package, tmp_path) as other:
        packed, plain = ask(other), get(other, "/manifest.mpd")
        assert ask(other, If_None_Match=packed.headers["ETag"]).status == 304
    assert gzip.decompress(packed.body) == plain.body == (package / "manifest.mpd").read_bytes()
    assert len(packed.body) == len(ask(url).body)
    assert packed.headers["Vary"] == plain.headers["Vary"] == "Accept-Encoding"


def test_the_manuals_nginx_sends_a_tile_with_few_headers_and_serves_its_ranges(package, tmp_path):
    path, body = first(package, "*.m4s")
    with nginx(program("nginx"), package, tmp_path) as url:
        whole, part = get(url, path), get(url, path, Range="bytes=10-19")
        assert get(url, f"{path}.absent", Range="bytes=0-").status == 404
    assert not {"ETag", "Last-Modified", "Accept-Ranges"} & set(whole.headers)
    assert (part.status, part.body) == (206, body[10:20])
    for name in ("Content-Type", "Cache-Control", "Access-Control-Allow-Origin"):
        assert part.headers[name] == whole.headers[name]


def test_the_cache_forgets_the_oldest_tiles(package, tmp_path):
    shutil.copytree(package, tmp_path / "package")
    paths = sorted(tmp_path.glob("package/*/0000[0-3]/*.m4s"))
    with tilecast.serving(tmp_path / "package", cache_mb=1) as url:
        names = ["/" + path.relative_to(tmp_path / "package").as_posix() for path in paths]
        for name, path in zip(names, paths, strict=True):
            assert get(url, name).status == 200
            path.unlink()
        assert [get(url, name).status for name in (names[0], names[-1])] == [404, 200]


def test_the_usual_clients_are_answered_from_memory(small_package, tmp_path):
    package = shutil.copytree(small_package, tmp_path / "package")
    path, body = first(package, "*.m4s")
    browser = "Connection: keep-alive\r\nUser-Agent: a\r\nAccept: */*\r\nSec-Fetch-Mode: cors\r\n"
    with tilecast.serving(package) as url:
        get(url, path)
        (package / path[1:]).unlink()
        for headers in ("", browser, 'CMCD-Object: br=1\r\nCMCD-Session: sid="a"\r\n'):
            with connect(url) as connection:
                connection.sendall(f"GET {path} HTTP/1.1\r\nHost: a\r\n{headers}\r\n".encode())
                connection.shutdown(socket.SHUT_WR)
                assert connection.makefile("rb").read().endswith(body)


def test_one_connection_may_mix_plain_requests_with_others(package, url):
    path, body = first(package, "*.m4s")
    connection, found = HTTPConnection(urlsplit(url).netloc), []
    for headers in ({}, {}, {"Range": "bytes=0-9"}, {}):
        connection.request("GET", path, headers=headers)
        found.append(connection.getresponse().read())
    connection.close()
    assert found == [body, body, body[:10], body]


@pytest.mark.realtime
def test_a_request_that_comes_in_pieces_is_answered(package, url):
    path, body = first(package, "*.m4s")
    with connect(url) as connection:
        for piece in (f"GET {path} HTTP/1.1\r\nHo", "st: a\r\nConnection: close\r\n\r\n"):
            connection.sendall(piece.encode())
            time.sleep(0.05)
        assert connection.makefile("rb").read().endswith(body)


def test_a_malformed_request_gets_a_400_and_only_our_own_faults_are_logged(
    url, caplog, monkeypatch
):
    assert get(url, "/manifest.mpd", Content_Length="many").status == 400
    assert not caplog.records
    monkeypatch.setattr("tilecast.server.overview.index_page", None)
    assert get(url, "/").status == 500
    assert [record.exc_info[0] for record in caplog.records] == [TypeError]
