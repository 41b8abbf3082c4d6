"""Serves a session to one browser page, on loopback.

Any site that is open in the browser can send requests to loopback. So the address holds a secret,
and a connection must come from the page's own origin, under a name that only means this machine.
"""

import asyncio
import contextlib
import hmac
import io
import secrets
import socket
import time
from importlib import resources

from aiohttp import WSMsgType, web
from PIL import Image
from pydantic import ValidationError
from pydantic_core import to_json

from hotlap.terminal.output import say
from hotlap.terminal.stop_requests import stop_requests
from hotlap.viewing.protocol import PageInput, Scene, Session
from hotlap_core.errors import UserError

_FILES = {"": "text/html", "page.js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_MOST_INPUT_BYTES = 4096
_TAKEN_OVER = 4000
"""The code with which an older page's socket is closed. page.js knows it."""
_SEND_SECONDS = 10.0
_POLL_SECONDS = 0.05
# A page that is slow to draw slows the game, so that it never shows the past.
_MOST_SCENES_AHEAD = 8


def _packed(scene: Scene) -> bytes:
    """The caption as a line of JSON, and then one PNG of the pictures, stacked."""
    file = io.BytesIO()
    sizes = [picture.size for picture in scene.pictures]
    file.write(to_json({"sizes": sizes, "caption": scene.caption}) + b"\n")
    if sizes:
        sheet, top = Image.new("RGB", (max(w for w, _ in sizes), sum(h for _, h in sizes))), 0
        for picture in scene.pictures:
            sheet.paste(picture, (0, top))
            top += picture.height
        sheet.save(file, "PNG", compress_level=1)
    return file.getvalue()


class _Server:
    def __init__(self, session: Session) -> None:
        self.secret = secrets.token_urlsafe(16)
        self._session = session
        self._page: web.WebSocketResponse | None = None
        self._undrawn_scenes = 0
        self._commands: list[PageInput] = []

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        secret, slash, name = request.path[1:].partition("/")
        known = hmac.compare_digest(secret.encode(errors="replace"), self.secret.encode())
        if not known or request.host.rsplit(":", 1)[0] not in ("127.0.0.1", "localhost"):
            return web.Response(status=403, text="Open the whole address that Hotlap printed.")
        if not slash:
            return web.Response(status=302, headers={"Location": f"/{secret}/"})
        if name == "socket" and request.headers.get("Origin") == f"http://{request.host}":
            return await self._listen(request)
        if name not in _FILES:
            return web.Response(status=403)
        body = (resources.files(__package__) / (name or "page.html")).read_bytes()
        return web.Response(body=body, content_type=_FILES[name], headers=_HEADERS)

    async def _listen(self, request: web.BaseRequest) -> web.WebSocketResponse:
        """The newest page takes over from any other."""
        page = web.WebSocketResponse(max_msg_size=_MOST_INPUT_BYTES, compress=False, timeout=1)
        await page.prepare(request)
        earlier, self._page, self._undrawn_scenes = self._page, page, 0
        self._commands = [PageInput(buttons=())]
        if earlier is not None:
            await earlier.close(code=_TAKEN_OVER)
        async for message in page:
            if self._page is not page or message.type != WSMsgType.TEXT:
                break
            if message.data == "drawn":
                self._undrawn_scenes = max(0, self._undrawn_scenes - 1)
            elif len(self._commands) < _MOST_INPUT_BYTES:
                with contextlib.suppress(ValidationError):
                    self._commands.append(PageInput.model_validate_json(message.data))
        if self._page is page:
            self._page = None
        return page

    async def run(self, listener: socket.socket) -> None:
        """The game runs here, not in a request's handler, so that its errors end the command."""
        runner = web.ServerRunner(web.Server(self.answer, access_log=None), shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        scenes, due_at = self._session.scenes(), time.monotonic()
        with stop_requests() as interrupted:
            say(f"Open http://127.0.0.1:{listener.getsockname()[1]}/{self.secret}/")
            say("Ctrl-C stops it.")
            while not interrupted():
                while self._commands:
                    self._session.handle(self._commands.pop(0))
                seconds = _POLL_SECONDS
                if self._page is not None and self._undrawn_scenes < _MOST_SCENES_AHEAD:
                    seconds = (scene := next(scenes)).seconds
                    self._undrawn_scenes += 1
                    with contextlib.suppress(ConnectionError, TimeoutError):
                        await asyncio.wait_for(self._page.send_bytes(_packed(scene)), _SEND_SECONDS)
                # Time lost to a short stall is made up, and to a long one is not.
                due_at = max(due_at, time.monotonic() - 2 * _POLL_SECONDS) + seconds
                await asyncio.sleep(max(0.001, due_at - time.monotonic()))
        if self._page is not None:
            await self._page.close()
        await runner.cleanup()


def serve(session: Session, port: int) -> None:
    """Until Ctrl-C. Port 0 is any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port}: {error}. Change --port.") from None
    with listener:
        asyncio.run(_Server(session).run(listener))
