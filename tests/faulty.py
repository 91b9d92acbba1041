"""A server that misbehaves on demand."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, suppress

import aiohttp
from aiohttp import web
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.events import RequestReceived, StreamReset
from yarl import URL


@asynccontextmanager
async def serving(package, fault, protocol="http1"):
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
        runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port if protocol == "http1" else 0).start()
        if protocol == "http1":
            server["stop"] = runner.cleanup
            return runner.addresses[0][1]
        server["stop"] = (front := _Http2Front(runner)).stop
        return await front.start(port)

    server = {"start": start}
    server["port"] = await start(0)
    yield f"http://127.0.0.1:{server['port']}"
    await server["stop"]()


class _Http2Front:
    """Passes each stream on to an HTTP/1.1 server, so that one fault serves for both versions."""

    def __init__(self, runner):
        self._runner, self._writers = runner, []
        self._client = aiohttp.ClientSession(
            f"http://127.0.0.1:{runner.addresses[0][1]}",
            connector=aiohttp.TCPConnector(force_close=True),
            auto_decompress=False,
        )

    async def start(self, port):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", port)
        return self._server.sockets[0].getsockname()[1]

    async def stop(self):
        self._server.close()
        for writer in self._writers:
            writer.close()
        await self._runner.cleanup()
        await self._client.close()

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        h2, tasks = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8")), {}
        h2.initiate_connection()
        with suppress(ConnectionError, asyncio.CancelledError):
            while data := await reader.read(1 << 16):
                for event in h2.receive_data(data):
                    if isinstance(event, RequestReceived):
                        answer = self._answer(h2, writer, event.stream_id, dict(event.headers))
                        tasks[event.stream_id] = asyncio.create_task(answer)
                    elif isinstance(event, StreamReset):
                        tasks[event.stream_id].cancel()
                writer.write(h2.data_to_send())
        for task in tasks.values():
            task.cancel()

    async def _answer(self, h2, writer, stream, fields):
        headers = {name: value for name, value in fields.items() if name[0] != ":"}
        try:
            path = URL(fields[":path"], encoded=True)
            async with self._client.get(path, headers=headers) as response:
                h2.send_headers(stream, [(":status", str(response.status)), *response.raw_headers])
                async for chunk in response.content.iter_chunked(h2.max_outbound_frame_size):
                    h2.send_data(stream, chunk)
                    writer.write(h2.data_to_send())
            h2.end_stream(stream)
        except aiohttp.ClientError:
            h2.reset_stream(stream, ErrorCodes.INTERNAL_ERROR)
        writer.write(h2.data_to_send())
