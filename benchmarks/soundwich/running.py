"""Rendering every row of every scene on some servers, and keeping what was measured."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ...cli.client import Client, ServerUnusable
from ...cli.deliveries import deliver, last_take
from ...cli.orders import Order
from ...cli.workflows import drop_players
from ...core.errors import StemweaveError
from ...core.files import write_atomically
from .measures import Measures, Render
from .suites import Suite


async def describe(client: Client) -> dict[str, Any]:
    """What a report says of the server. Its address and its paths stay out."""
    try:
        stats = await client.request("system_stats")
    except ServerUnusable as error:
        raise StemweaveError(f"{client.name}: {error}") from None
    versions = {name: stats["system"].get(f"{name}_version") for name in ("comfyui", "pytorch")}
    return versions | {"device": stats["devices"][0]["name"]}


class Bench:
    """All of a scene's rows go to one server, whose cache then shares their Stem Formation."""

    def __init__(self, suite: Suite, rows: Sequence[str], out: Path) -> None:
        self._suite, self._rows, self._out = suite, rows, out

    async def run(self, clients: Sequence[Client], scenes: int) -> dict[str, list[Measures]]:
        waiting = iter(range(scenes))
        with tqdm(total=scenes * len(self._rows), unit="render") as self._bar:
            await asyncio.gather(*(self._work(client, waiting) for client in clients))
        return {
            row: [json.loads(self._result(row, n).read_bytes()) for n in range(scenes)]
            for row in self._rows
        }

    def _result(self, row: str, number: int) -> Path:
        return self._out / f"{number:03}" / f"{row}.json"

    async def _work(self, client: Client, waiting: Iterator[int]) -> None:
        for number in waiting:
            takes: dict[str, str] = {}  # on this server, by row
            for row in self._rows:
                if not self._result(row, number).exists():
                    parent = self._suite.edits.get(row, "")
                    if parent and parent not in takes:
                        takes[parent] = await self._render(client, parent, number, "")
                    takes[row] = await self._render(client, row, number, takes.get(parent, ""))
                self._bar.update()

    async def _render(self, client: Client, row: str, number: int, take: str) -> str:
        """Writes the row's measures, and gives the name of the take that it made."""
        trial, result = self._suite.trial(row, number, take), self._result(row, number)
        result.parent.mkdir(parents=True, exist_ok=True)
        for name, write in trial.uploads.items():
            write(result.with_name(name))
            await client.upload(result.with_name(name), name)
        drop_players(trial.graph)
        try:
            history = await client.run(trial.graph)
            delivered = await deliver(Order(row, row, trial.graph), history, client, result.parent)
        except StemweaveError as error:
            raise StemweaveError(f"Scene {number}, row {row}, on {client.name}: {error}") from None
        write_atomically(result, json.dumps(trial.measure(Render(delivered.path))).encode())
        return last_take(history) or ""
