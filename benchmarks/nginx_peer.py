"""nginx serving a folder on loopback, in one process, with the project's nginx.conf."""

import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

SERVER = Path(__file__).parents[1] / "nginx.conf"
PORTS = {"http1": 8080, "h2": 8081}
CONFIGURATION = """
daemon off; master_process off; pid {scratch}/pid; error_log stderr;
events {{ worker_connections 1024; }}
http {{
    tcp_nopush on; open_file_cache max=900;
    {temporary}
    {server}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def listening(command, port):
    """Start a server, and give its URL once it answers."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def nginx(program, folder, scratch, protocol="http1", edits=()):
    """The URL is that of the protocol's port. `edits` are pairs of old and new text."""
    kinds, port = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"), free_port()
    temporary = " ".join(f"{kind}_temp_path {scratch}/temporary;" for kind in kinds)
    server = SERVER.read_text("utf-8")
    for old, new in (
        *edits,
        (f"listen {PORTS[protocol]}", f"listen 127.0.0.1:{port}"),
        *((f"listen {PORTS[other]}", "#") for other in PORTS if other != protocol),
        ("root /packages", f'root "{folder}"'),
    ):
        assert old in server, old
        server = server.replace(old, new)
    text = CONFIGURATION.format(scratch=scratch, temporary=temporary, server=server)
    (scratch / "nginx.conf").write_text(text)
    return listening([program, "-e", "stderr", "-c", scratch / "nginx.conf"], port)
