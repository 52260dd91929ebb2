"""Sharing orders among servers. Each takes a group when free, and hands back what it drops."""

import asyncio
import math
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import StemweaveError
from . import phases
from .client import Client, History, ServerLost, ServerUnusable, listed
from .deliveries import deliver
from .orders import Order
from .report import Report, say
from .workflows import Graph

_MAX_LOSSES = 2  # a scene that brings servers down must not bring them all down


class Batch:
    """With a `group_size` above one, the orders must be of the shipped video workflow."""

    def __init__(self, orders: Sequence[Order], out: Path, group_size: int, report: Report) -> None:
        self._waiting, self._held = list(orders), list[Order]()
        self._out, self._group_size, self._report = out, group_size, report
        self._losses = Counter[Order]()
        self._id = uuid.uuid4().hex[:12]

    async def run(self, clients: Sequence[Client]) -> None:
        self._live, self._changed = list(clients), asyncio.Event()
        workers = [asyncio.ensure_future(self._work(n, c)) for n, c in enumerate(clients)]
        for outcome in await asyncio.gather(*workers, return_exceptions=True):
            if outcome:
                raise outcome
        for order in self._waiting:
            self._report.failed(order.label, "no server is left to render it")

    async def _work(self, number: int, client: Client) -> None:
        group: list[Order] = []
        try:
            if self._group_size > 1 and self._waiting:  # a missing file must not wait for its phase
                await client.check_for(self._waiting[0].graph)
            while group := await self._next_group():
                await self._render(client, group, f"{self._id}-{number}")
        except ServerUnusable as error:
            say(f"Leaving {client.name} out: {error}")
        finally:
            dropped = [order for order in group if order in self._held]
            self._held = [order for order in self._held if order not in dropped]
            self._waiting[:0] = dropped
            self._live.remove(client)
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
        graphs, last = {order: order.graph for order in group}, "rendering"
        for order in group:
            with self._attempt(order):
                for name, file in order.uploads.items():
                    await client.upload(file, name)
                if len(group) > 1:
                    await self._job(
                        client, order, "encoding", phases.encoding(order.graph, slots[order])
                    )
        for order in (order for order in group if order in self._held and len(group) > 1):
            with self._attempt(order):
                graph = phases.forming(order.graph, slots[order])
                (take,) = listed(await self._job(client, order, "forming", graph), "take")
                graphs[order] = phases.integrating(order.graph, slots[order], take)
                last = "integrating"
        for order in (order for order in group if order in self._held):
            with self._attempt(order):
                history = await self._job(client, order, last, graphs[order])
                self._report.delivered(
                    order.label, await deliver(order, history, client, self._out)
                )
                self._release(order)

    async def _job(self, client: Client, order: Order, phase: str, graph: Graph) -> History:
        doing = f"{order.label}: {phase}"
        say(f"{doing} on {client.name}")
        self._report.doing(client.name, doing)
        history = await client.run(
            graph, lambda step, steps: self._report.doing(client.name, f"{doing} {step}/{steps}")
        )
        for notice in dict.fromkeys(listed(history, "text")):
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
                self._fail(order, f"{_MAX_LOSSES} servers stopped while they rendered it")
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
