"""Sharing orders among servers. Each takes a group when free, and hands back what it drops."""

import asyncio
import math
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import StemweaveError
from . import phases
from .client import Client, History, JobFailed, ServerLost, ServerSilent, ServerUnusable, listed
from .deliveries import deliver, last_take, rescue
from .orders import Order
from .report import Report, say
from .workflows import Graph

_MAX_LOSSES = 2  # a scene that brings servers down must not bring them all down
_MAX_OUTAGES = 3  # of a server, with no group done between them


class Batch:
    """With a `group_size` above one, the orders must be of the shipped video workflows."""

    def __init__(
        self, orders: Sequence[Order], out: Path, group_size: int, report: Report, patience: float
    ) -> None:
        """`patience` is the seconds for which a server that stops is waited for."""
        self._patience, self._outages = patience, Counter[Client]()
        self._waiting, self._held = list(orders), list[Order]()
        self._out, self._group_size, self._report = out, group_size, report
        self._losses = Counter[Order]()
        self._id = uuid.uuid4().hex[:12]

    async def run(self, clients: Sequence[Client]) -> None:
        self._live, self._changed = set(clients), asyncio.Event()
        workers = [asyncio.ensure_future(self._work(n, c)) for n, c in enumerate(clients)]
        for outcome in await asyncio.gather(*workers, return_exceptions=True):
            if outcome:
                raise outcome
        for order in self._waiting:
            self._report.failed(order.label, "no server is left to render it")

    async def _work(self, number: int, client: Client) -> None:
        """A server that goes silent is waited for, if it has ever answered."""
        has_answered = False
        while True:
            try:
                await client.request("system_stats")
                has_answered = True
                await self._serve(client, f"{self._id}-{number}")
                return
            except ServerUnusable as error:
                self._live.discard(client)
                is_silent = has_answered and isinstance(error, ServerSilent)
                if not (is_silent and await self._is_back(client)):
                    say(f"Leaving {client.name} out: {error}")
                    return
                self._live.add(client)

    async def _is_back(self, client: Client) -> bool:
        say(f"Waiting for {client.name}.")
        self._outages[client] += 1
        deadline = time.monotonic() + self._patience * (self._outages[client] <= _MAX_OUTAGES)
        while (self._waiting or self._held) and time.monotonic() < deadline:
            await asyncio.sleep(1)
            with suppress(ServerUnusable):
                await client.request("system_stats")
                return True
        return False

    async def _serve(self, client: Client, prefix: str) -> None:
        group: list[Order] = []
        try:
            while group := await self._next_group():
                if self._group_size > 1:  # a missing file must not wait for its phase
                    by_workflow = {phases.has_two_stages(order.graph): order for order in group}
                    for order in by_workflow.values():
                        await client.check_for(order.graph, order.uploads)
                await self._render(client, group, prefix)
                self._outages[client] = 0
        finally:
            dropped = [order for order in group if order in self._held]
            self._held = [order for order in self._held if order not in dropped]
            self._waiting[:0] = dropped
            self._report.doing(client.name, "")
            self._changed.set()

    async def _next_group(self) -> list[Order]:
        while self._held and not self._waiting:  # another server may yet drop its work
            self._changed.clear()
            await self._changed.wait()
        share = math.ceil((len(self._waiting) + len(self._held)) / len(self._live))
        size = min(self._group_size, share)
        group, self._waiting = self._waiting[:size], self._waiting[size:]
        self._held += group
        return group

    async def _render(self, client: Client, group: Sequence[Order], prefix: str) -> None:
        slots = {order: f"{prefix}-{n}" for n, order in enumerate(group)}  # each group reuses them
        graphs = {order: order.graph for order in group}
        last = dict.fromkeys(group, "rendering")
        for order in group:
            with self._attempt(order):
                for name, file in order.uploads.items():
                    await client.upload(file, name)
                if len(group) > 1:
                    await self._job(
                        client, order, "encoding", phases.encoding(order.graph, slots[order])
                    )
                    graphs[order] = phases.already_encoded(order.graph, slots[order])
        for order in (order for order in group if order in self._held and len(group) > 1):
            if phases.has_two_stages(order.graph):
                with self._attempt(order):
                    formed = await self._job(
                        client, order, "forming", phases.forming(graphs[order])
                    )
                    (take,) = listed(formed, "take")
                    graphs[order] = phases.integrating(graphs[order], take)
                    last[order] = "integrating"
        for order in (order for order in group if order in self._held):
            with self._attempt(order):
                history = await self._job(client, order, last[order], graphs[order])
                self._report.delivered(
                    order.label, await deliver(order, history, client, self._out)
                )
                self._release(order)

    async def _job(self, client: Client, order: Order, phase: str, graph: Graph) -> History:
        doing = f"{order.label}: {phase}"
        say(f"{doing} on {client.name}")
        self._report.doing(client.name, doing)
        try:
            history = await client.run(
                graph, lambda at, steps: self._report.doing(client.name, f"{doing} {at}/{steps}")
            )
        except JobFailed as error:
            if take := last_take(error.history):
                kept = await rescue(take, client, self._out)
                raise StemweaveError(f"{error}\nIts take is kept as {kept}") from None
            raise
        # Save Stems speaks of the server's own folder.
        others = (output for output in history["outputs"].values() if "manifest" not in output)
        for notice in dict.fromkeys(text for output in others for text in output.get("text", [])):
            say(f"  {order.name}: {notice}")
        return history

    @contextmanager
    def _attempt(self, order: Order) -> Iterator[None]:
        """A scene's fault ends that scene. A server's is passed on."""
        try:
            yield
        except ServerLost:
            self._losses[order] += 1
            if self._losses[order] == _MAX_LOSSES:
                self._fail(order, f"a server stopped {_MAX_LOSSES} times while it rendered it")
            raise
        except ServerUnusable:
            raise
        except StemweaveError as error:
            self._fail(order, str(error))
        except OSError as error:
            self._fail(order, f"{error.filename or self._out}: {error.strerror}")

    def _fail(self, order: Order, fault: str) -> None:
        self._report.failed(order.label, fault)
        self._release(order)

    def _release(self, order: Order) -> None:
        self._held.remove(order)
        self._changed.set()
