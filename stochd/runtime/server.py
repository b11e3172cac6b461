"""The control socket. No client can delay the tick, grow the daemon or keep an emergency stop out."""

import asyncio
import contextlib
import fcntl
import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stochd import paths
from stochd.errors import DeviceError, InputError, StochdError, printable
from stochd.runtime.daemon import log
from stochd.runtime.messages import MAX_LINE_BYTES, Message, Watch, parse_message
from stochd.runtime.operations import Operations

MAX_CLIENTS = 32
BUSY_SHARE = 0.2  # of the time, which parsing long lines may take
ACCEPT_PAUSE_S = 0.002
TURN_S = 0.002
SHORT_LINE_BYTES = 128


@contextlib.contextmanager
def listening_socket(path: Path) -> Iterator[socket.socket]:
    """Bind the socket, for its owner alone, or for the service's group too."""
    with contextlib.ExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if path.parent == Path(paths.user_socket_folder()) and path.parent.lstat().st_uid != os.getuid():
                raise InputError(f"{path.parent} belongs to another user; choose another place with --socket")
            # The kernel drops this lock when its holder dies, so a socket without it is a leftover.
            lock = stack.enter_context(path.with_name(path.name + ".lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.is_socket():
                path.unlink()
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o660 if paths.is_service() else 0o600)  # nobody can connect before `listen`
            listener.listen(64)
        except BlockingIOError:
            raise DeviceError(printable(f"another stochd is running on {path}; stop it, or use --socket")) from None
        except (OSError, ValueError) as error:
            raise InputError(printable(f"cannot listen on {path}: {error}; choose another with --socket")) from None
        listener.setblocking(False)
        yield listener


class Server:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._clients: dict[asyncio.Task[None], None] = {}  # the one that has been quiet longest comes first
        self._long_line, self._turnstile = asyncio.Lock(), asyncio.Lock()

    async def serve(self, listener: socket.socket) -> None:
        try:
            while True:
                with contextlib.suppress(OSError):
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                    # The newcomer may be an emergency stop, so it is an old client that makes room.
                    if len(self._clients) >= MAX_CLIENTS:
                        quietest = next(iter(self._clients))
                        del self._clients[quietest]
                        quietest.cancel()
                    self._clients[asyncio.create_task(self._attend(connection))] = None
                await asyncio.sleep(ACCEPT_PAUSE_S)
        finally:
            for client in self._clients:
                client.cancel()

    async def _attend(self, connection: socket.socket) -> None:
        client = asyncio.current_task()
        assert client is not None
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=MAX_LINE_BYTES)
        try:
            while line := await reader.readline():
                self._clients[client] = self._clients.pop(client, None)
                if line.strip():
                    await self._answer(line, client, writer)
                await self._wait_turn()
        except ValueError:
            writer.write(_encode({"error": f"the request is over {MAX_LINE_BYTES // 1024} KiB", "kind": "InputError"}))
        except OSError:
            pass
        finally:
            self._clients.pop(client, None)
            self._operations.client_left(client)
            writer.transport.abort()

    async def _answer(self, line: bytes, client: asyncio.Task[None], writer: asyncio.StreamWriter) -> None:
        try:
            message = await self._parse(line)
            while True:
                await self._reply(writer, {"result": await self._operations.perform(message, client)})
                if not isinstance(message, Watch):
                    return
                self._clients[client] = self._clients.pop(client, None)
                await asyncio.sleep(1 / message.rate_hz - TURN_S)
                await self._wait_turn()
        except StochdError as error:
            await self._reply(writer, {"error": str(error), "kind": type(error).__name__})
        except OSError:
            raise
        except Exception as error:
            log.exception("a request failed")
            await self._reply(writer, {"error": printable(f"internal error: {error!r}"), "kind": "StochdError"})

    async def _parse(self, line: bytes) -> Message:
        if len(line) <= SHORT_LINE_BYTES:
            return parse_message(line)
        # Long lines are parsed one at a time, in a thread and with a rest after each.
        async with self._long_line:
            loop = asyncio.get_running_loop()
            started_s = loop.time()
            try:
                return await asyncio.to_thread(parse_message, line)
            finally:
                await asyncio.sleep(min((loop.time() - started_s) / BUSY_SHARE, 0.5))

    async def _reply(self, writer: asyncio.StreamWriter, reply: dict[str, Any]) -> None:
        writer.write(_encode(reply))
        await writer.drain()  # a client that does not read stalls only itself

    async def _wait_turn(self) -> None:
        """Spaces the clients out, so that a tick never waits for a crowd. A first request, such as a stop, skips it."""
        async with self._turnstile:
            await asyncio.sleep(TURN_S)


def _encode(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply).encode() + b"\n"
