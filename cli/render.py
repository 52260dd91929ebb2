"""`stemweave render`."""

import argparse
import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ..core.documents import validate
from ..core.errors import StemweaveError
from ..core.files import identities, scratch_folder
from ..core.scene.scene import Scene
from ..core.stems.mixer_settings import Target
from ..core.stems.timecode import timecode_fields
from ..starter import shipped_identities
from . import server
from .batch import Batch
from .client import Client, ServerUnusable
from .deliveries import already_in
from .orders import Fitting, Order, file_order, own_order, scene_files, with_scene
from .report import Report, say
from .workflows import LTX, Graph, drop_players, inputs_of, read_workflow, shipped_for

_CARRIER_CACHE = "stemweave_carrier_cache"
_PATIENCE = 90  # seconds for which a server may be away, as in a restart


def render(
    options: argparse.Namespace, fit: Fitting = with_scene, places: server.Places | None = None
) -> int:
    """`fit` puts a scene into the workflow. A server that is started also looks in `places`."""
    workflows = {has_clip: _workflow(options, has_clip) for has_clip in (False, True)}
    paths = list(dict.fromkeys(scene_files(options.scenes)))
    clients = [Client(url) for url in dict.fromkeys(options.server)]
    if clients and options.comfyui:
        raise StemweaveError("Give either --server or --comfyui, not both.")
    host = None if clients else _host(options)
    orders = [] if paths else [own_order(workflows[False], fit)]
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=options.out).close()
    except OSError as error:
        raise StemweaveError(f"--out: {options.out}: {error.strerror}") from None

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    faults = []

    def workflow_for(scene: Scene) -> Graph:
        return workflows[bool(scene.picture.clip)]

    for path in paths:
        try:
            orders.append(file_order(path, workflow_for, fit, options.allow_outside_files))
        except StemweaveError as error:
            faults.append(str(error))
    distinct = list({order.digest: order for order in orders}.values())
    report = Report(len(faults) + len(distinct))
    try:
        for fault in faults:
            report.invalid(fault)
        distinct = _with_loaded_files(distinct, clients, host, places or {})
        if due := _not_yet_delivered(distinct, options.out, report):
            in_phases = options.model == LTX and not options.workflow
            group_size, patience = options.group if in_phases else 1, 0 if host else _PATIENCE
            batch = Batch(due, options.out, group_size, report, patience)
            with (
                _own_server(host, options, places or {}) if host else nullcontext(clients) as ready
            ):
                asyncio.run(batch.run(ready))
    finally:
        status = report.close()
    return status


def _workflow(options: argparse.Namespace, has_clip: bool) -> Graph:
    own = options.workflow
    graph = read_workflow(own) if own else shipped_for(options.model, has_clip)
    saving = inputs_of(graph, "StemweaveSaveStems")
    saving |= {name: True for name in ("prores", "submixes") if getattr(options, name)}
    if options.timecode:
        saving["timecode"] = timecode_fields(options.timecode)[0]
    if options.lufs is not None:
        lufs = validate(Target, {"lufs": options.lufs}).lufs
        inputs_of(graph, "StemweaveStemMixer").update(normalize=True, lufs=lufs)
    drop_players(graph)
    if options.group < 1:
        raise StemweaveError(f"--group should be 1 or more, got {options.group}")
    return graph


def _host(options: argparse.Namespace) -> Path:
    if not (folder := options.comfyui or os.environ.get("COMFYUI_DIR")):
        raise StemweaveError("Name a running ComfyUI with --server, or its folder with --comfyui.")
    if not Path(folder, "main.py").is_file():
        raise StemweaveError(f"--comfyui: {folder} is not the folder with ComfyUI's main.py")
    if not shutil.which(options.python):
        raise StemweaveError(f"--python: {options.python} is not a program")
    return Path(folder).resolve()


def _with_loaded_files(
    orders: Sequence[Order], clients: Sequence[Client], host: Path | None, more: server.Places
) -> list[Order]:
    """So that an order changes when a model or an input file is replaced under its name."""
    texts = sorted({text for order in orders for text in order.texts})
    found: set[tuple[str, str]] = set()
    if host:  # which need not be started for this
        folders = [*host.glob("models/*"), host / "input", *chain(*more.values())]
        found.update(identities(texts, folders), shipped_identities(texts))
    for client in clients:
        with suppress(ServerUnusable):  # the batch will say so
            found.update(asyncio.run(client.identities(texts)))
    return [
        replace(order, loaded=[each for each in found if each[0] in order.texts])
        for order in orders
    ]


def _not_yet_delivered(orders: Sequence[Order], out: Path, report: Report) -> list[Order]:
    done = already_in(out)
    for order in (order for order in orders if order.digest in done):
        report.delivered(order.label, done[order.digest], "unchanged")
    return [order for order in orders if order.digest not in done]


@contextmanager
def _own_server(
    host: Path, options: argparse.Namespace, more: server.Places
) -> Iterator[list[Client]]:
    """It keeps only its carriers, which are dear to record."""
    say("Starting ComfyUI.")
    kept = server.cache_folder() / "render"
    with scratch_folder(kept) as base:
        arguments = []
        places = server.model_places(host, base / "models")
        places[_CARRIER_CACHE] = [kept / _CARRIER_CACHE, host / "models" / _CARRIER_CACHE]
        if options.workflow:  # it may use the host's other packs, and its files
            places["custom_nodes"] = [path for path in [host / "custom_nodes"] if path.is_dir()]
            arguments += ["--input-directory", str(host / "input")]
        small = options.model != LTX and not options.workflow
        arguments += server.ON_CPU if small else server.device_arguments(options.python)
        command = server.command(host, base, {**places, **more}, options.python)
        with server.started([*command, *arguments], base / "server.log") as (url, process):
            yield [Client(url)]
            if process.poll() is not None:
                say(f"ComfyUI stopped. Its log ends:\n{server.log_tail(base / 'server.log')}")
