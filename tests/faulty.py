"""A server that misbehaves on demand."""

from collections import Counter
from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def serving(package, fault):
    """`fault` may answer a request, given how often its path was asked for before."""
    counts = Counter()

    async def handle(request):
        counts[request.path] += 1
        path = package / request.path[1:]
        answer = await fault(request, counts[request.path] - 1, server)
        if answer is not None:
            return answer
        return web.Response(body=path.read_bytes()) if path.is_file() else web.Response(status=404)

    async def start(port):
        server["runner"] = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01)
        await server["runner"].setup()
        await web.TCPSite(server["runner"], "127.0.0.1", port).start()
        return server["runner"].addresses[0][1]

    server = {"start": start}
    server["port"] = await start(0)
    yield f"http://127.0.0.1:{server['port']}"
    await server["runner"].cleanup()
