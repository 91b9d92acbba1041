"""nginx serving a folder on loopback, in one process, with the manual's configuration."""

import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

MANUAL = Path(__file__).parents[1] / "docs" / "serving.md"
CONFIGURATION = """
daemon off; master_process off; pid {scratch}/pid; error_log stderr;
events {{ worker_connections 1024; }}
http {{
    access_log off; sendfile on; tcp_nopush on; open_file_cache max=900;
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


def nginx(program, folder, scratch):
    kinds, port = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"), free_port()
    temporary = " ".join(f"{kind}_temp_path {scratch}/temporary;" for kind in kinds)
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[1]
    server = server.replace(":8080", f":{port}").replace("/srv/packages", f'"{folder}"')
    text = CONFIGURATION.format(scratch=scratch, temporary=temporary, server=server)
    (scratch / "nginx.conf").write_text(text)
    return listening([program, "-e", "stderr", "-c", scratch / "nginx.conf"], port)
