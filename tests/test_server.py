import shutil
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import psutil
import pytest

import tilecast
from helpers import TILECAST, TINY, counting, write_video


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
    assert get(url, path, Range="bytes=0-1", If_Range=part.headers["ETag"]).body == body[:2]


def test_a_range_that_is_stale_or_not_understood_gets_the_whole_file(package, url):
    path, body = first(package, "*.m4s")
    assert get(url, path, Range="bytes=0-1", If_Range='"stale"').body == body
    assert get(url, path, Range="items=0-1").body == body
    assert get(url, path, Range="bytes=0-1,5-6").body == body
    assert get(url, path, "HEAD", Range="bytes=0-1").status == 200


def test_validators(url):
    headers = get(url, "/manifest.mpd").headers
    assert get(url, "/manifest.mpd", If_None_Match=headers["ETag"]).status == 304
    assert get(url, "/manifest.mpd", If_Modified_Since=headers["Last-Modified"]).status == 304
    assert get(url, "/manifest.mpd", If_None_Match='"other"').status == 200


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
        assert b"MPD" in get(url, "/one/manifest.mpd", Accept_Encoding="gzip", X_Unusual="1").body
        assert {path: get(url, path).status for path in paths} == dict.fromkeys(paths, 404)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_listens_on_loopback_and_stops_cleanly(package, stop):
    command = [*TILECAST, "serve", package, "--port", "0", "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            url = server.stdout.readline().decode().strip()
            assert get(url, urlsplit(url).path).status == 200
            assert {c.laddr.ip for c in psutil.Process(server.pid).net_connections()} == {
                "127.0.0.1"
            }
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)):
                server.send_signal(stop)
                assert server.wait(10) == 0
        finally:
            server.kill()
        assert server.stderr.read() == b""


def test_a_tile_from_memory_has_the_headers_of_one_from_disk(package):
    path, body = first(package, "*.m4s")
    with tilecast.serving(package) as url:
        *_, remembered = (get(url, path) for _ in range(2))
        from_disk = get(url, path, X_Unusual="1")
        assert get(url, path, If_None_Match=remembered.headers["ETag"]).status == 304
    assert remembered.body == body
    del remembered.headers["Date"], from_disk.headers["Date"]
    assert sorted(remembered.headers.items()) == sorted(from_disk.headers.items())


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
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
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


def test_a_request_that_comes_in_pieces_is_answered(package, url):
    path, body = first(package, "*.m4s")
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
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
