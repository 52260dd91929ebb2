"""The little of ComfyUI's HTTP API that we use."""

import asyncio
import contextlib
import json
import uuid
from collections.abc import AsyncIterator, Callable, Container, Iterable
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any

import aiohttp
from yarl import URL

from ..core.errors import StemweaveError
from .workflows import Graph

History = dict[str, Any]
OnStep = Callable[[int, int], None]

_PATIENCE = aiohttp.ClientTimeout(sock_connect=20, sock_read=300)  # loading a model can stall it
_POLL_SECONDS = 5
_CANCEL_SECONDS = 10
_FROM_A_PROXY = {502, 503, 504}  # while the server behind it is down
_SERVERS_FAULTS = {"missing_node_type", "value_not_in_list"}


class ServerUnusable(StemweaveError):
    """The fault is the server's, so another one may do the same work."""


class ServerSilent(ServerUnusable):
    """It does not answer, and may be restarting."""


class ServerLost(ServerSilent):
    """It stopped answering during a job."""


class JobFailed(StemweaveError):
    def __init__(self, message: str, history: History) -> None:
        super().__init__(message)
        self.history = history  # with what was saved before the fault


class JobUnknown(StemweaveError):
    """The server has no trace of the job, which was cancelled or else lost in a restart."""


class Client:
    def __init__(self, url: str) -> None:
        try:
            self._url = URL(url if "://" in url else f"http://{url}")
            if self._url.scheme not in ("http", "https") or not self._url.host:
                raise ValueError
        except ValueError:
            raise StemweaveError("--server takes an address like http://127.0.0.1:8188") from None
        self.name = str(self._url.with_user(None).with_query(None).with_fragment(None)).rstrip("/")

    @contextlib.asynccontextmanager
    async def _session(self) -> AsyncIterator[aiohttp.ClientSession]:
        try:
            async with aiohttp.ClientSession(timeout=_PATIENCE) as session:
                yield session
        except aiohttp.ClientResponseError as error:  # its own text would show any password
            kind = ServerSilent if error.status in _FROM_A_PROXY else ServerUnusable
            raise kind(f"it does not answer as ComfyUI does ({error.status})") from None
        except (aiohttp.ClientError, asyncio.TimeoutError) as error:
            raise ServerSilent(f"it does not answer ({type(error).__name__})") from None

    async def request(self, path: str, data: Any = None, *expected: int) -> Any:
        """GET, or with data POST. A status of failure is the server's fault, unless expected."""
        method = "GET" if data is None else "POST"
        async with (
            self._session() as session,
            session.request(method, self._url / path, json=data) as response,
        ):
            if response.status not in expected:
                response.raise_for_status()
            return await response.json() if await response.read() else None

    async def upload(self, file: Path, name: str) -> None:
        """To a path under the server's input folder."""
        place, form = PurePosixPath(name), aiohttp.FormData(quote_fields=False)
        with file.open("rb") as content:
            form.add_field("subfolder", str(place.parent))
            form.add_field("overwrite", "true")
            form.add_field("image", content, filename=place.name)
            async with (
                self._session() as session,
                session.post(self._url / "upload/image", data=form) as response,
            ):
                if response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                    raise StemweaveError(f"{file} is larger than the server's --max-upload-size")
                response.raise_for_status()

    async def download(self, name: PurePosixPath, file: Path) -> None:
        """From a path under the server's output folder."""
        query = {"type": "output", "subfolder": str(name.parent), "filename": name.name}
        async with (
            self._session() as session,
            session.get(self._url / "view", params=query) as response,
        ):
            if response.status == HTTPStatus.NOT_FOUND:
                raise StemweaveError(f"the server no longer has {name}")
            response.raise_for_status()
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as content:
                async for part in response.content.iter_any():
                    content.write(part)

    async def identities(self, texts: Iterable[str]) -> list[tuple[str, str]]:
        """Those of the texts that name a model or an input file there, with each one's identity."""
        async with (
            self._session() as session,
            session.post(self._url / "stemweave/files", data="\n".join(texts)) as response,
        ):
            response.raise_for_status()
            return [(name, identity) for name, identity in (await response.json())["files"]]

    async def check_for(self, graph: Graph, uploads: Container[str]) -> None:
        """That the server has each of the graph's nodes, and each file that it is not sent."""
        lacking = []
        for kind, values in ((node["class_type"], node["inputs"]) for node in graph.values()):
            if not (schema := (await self.request(f"object_info/{kind}")).get(kind)):
                lacking.append(f"the node {kind}")
                continue
            for name, (choices, *more) in schema["input"].get("required", {}).items():
                choices = more[0].get("options") if choices == "COMBO" else choices
                value = values.get(name)
                is_choice = isinstance(value, str) and isinstance(choices, list)
                if is_choice and value not in choices and value not in uploads:
                    lacking.append(value)
        if lacking:
            raise ServerUnusable(f"it lacks {', '.join(dict.fromkeys(lacking))}")

    async def submit(self, graph: Graph, job: str) -> None:
        asked = {"prompt": graph, "prompt_id": job, "client_id": job}
        answer = await self.request("prompt", asked, HTTPStatus.BAD_REQUEST)
        faults = [f for node in answer["node_errors"].values() for f in node["errors"]]
        if faults and "error" not in answer:  # ComfyUI would run what is left of the graph
            await self.cancel(job)
        if faults := faults or ([answer["error"]] if "error" in answer else []):
            kind = (
                ServerUnusable if _SERVERS_FAULTS & {f["type"] for f in faults} else StemweaveError
            )
            raise kind("\n".join(dict.fromkeys(f"{f['message']}: {f['details']}" for f in faults)))

    async def cancel(self, job: str) -> None:
        """Whether it waits or runs, and nobody else's."""
        await self.request(f"api/jobs/{job}/cancel", {})

    async def outcome(self, job: str) -> History | None:
        """The job's history once it has succeeded, and None until it ends."""
        known = "status" in await self.request(f"api/jobs/{job}", None, HTTPStatus.NOT_FOUND)
        history = (await self.request(f"history/{job}")).get(job)
        events = dict(history["status"]["messages"]) if history else {}
        if failure := events.get("execution_error"):
            message = f"{failure['node_type']}: {failure['exception_message'].strip()}"
            raise JobFailed(message, history)
        if "execution_interrupted" in events:
            raise StemweaveError("the job was cancelled")
        if not (known or history):
            raise JobUnknown("the job was cancelled")
        return history

    async def run(self, graph: Graph, on_step: OnStep = lambda *_: None) -> History:
        """Queue the graph and wait for it. If the wait is given up, so is the job."""
        job = str(uuid.uuid4())
        async with (
            self._session() as session,
            session.ws_connect(self._url / "ws", params={"clientId": job}) as socket,
        ):
            submitting = asyncio.ensure_future(self.submit(graph, job))
            try:
                await asyncio.shield(submitting)
                return await self._wait(job, socket, on_step)
            except (asyncio.CancelledError, ServerLost):
                with contextlib.suppress(StemweaveError, asyncio.TimeoutError):
                    await asyncio.wait_for(submitting, _CANCEL_SECONDS)
                    await asyncio.wait_for(self.cancel(job), _CANCEL_SECONDS)
                raise

    async def _wait(
        self, job: str, socket: aiohttp.ClientWebSocketResponse, on_step: OnStep
    ) -> History:
        try:
            while not (history := await self.outcome(job)):
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(_until_idle(socket, on_step), _POLL_SECONDS)
        except ServerUnusable as error:
            raise ServerLost(error) from None
        except JobUnknown:
            if socket.closed:
                raise ServerLost("it restarted") from None
            raise
        return history


async def _until_idle(socket: aiohttp.ClientWebSocketResponse, on_step: OnStep) -> None:
    async for message in socket:
        match json.loads(message.data) if message.type == aiohttp.WSMsgType.TEXT else None:
            case {"type": "progress", "data": {"value": step, "max": steps}}:
                on_step(step, steps)
            case {"type": "executing", "data": {"node": None}}:
                return
    await asyncio.sleep(1)  # a lost socket costs the steps; asking will tell if the server is lost


def listed(history: History, key: str) -> list[Any]:
    """What all of a job's nodes reported under one key."""
    return [item for output in history["outputs"].values() for item in output.get(key, [])]
