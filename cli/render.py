"""`stemweave render`."""

import argparse
import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ..core.documents import validate
from ..core.errors import StemweaveError
from ..core.stems.mixer_settings import Target
from ..core.stems.timecode import timecode_fields
from . import server
from .batch import Batch
from .client import Client
from .deliveries import already_in
from .orders import Fitting, Order, file_order, own_order, scene_files, with_scene
from .report import Report, say
from .workflows import BY_MODEL, Graph, inputs_of, nodes_of, read_workflow, shipped

_CARRIER_CACHE = "stemweave_carrier_cache"


def render(
    options: argparse.Namespace, fit: Fitting = with_scene, places: server.Places | None = None
) -> int:
    """`fit` puts a scene into the workflow. A server that is started also looks in `places`."""
    workflow, paths = _workflow(options), list(dict.fromkeys(scene_files(options.scenes)))
    clients = [Client(url) for url in dict.fromkeys(options.server)]
    if clients and options.comfyui:
        raise StemweaveError("Give either --server or --comfyui, not both.")
    host = None if clients else _host(options)
    orders = [] if paths else [own_order(workflow, fit)]
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=options.out).close()
    except OSError as error:
        raise StemweaveError(f"--out: {options.out}: {error.strerror}") from None

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    faults = []
    for path in paths:
        try:
            orders.append(file_order(path, workflow, fit))
        except StemweaveError as error:
            faults.append(str(error))
    distinct = list({order.digest: order for order in orders}.values())
    report = Report(len(faults) + len(distinct))
    try:
        for fault in faults:
            report.invalid(fault)
        if due := _not_yet_delivered(distinct, options.out, report):
            in_phases = options.model == "ltx-2.5" and not options.workflow
            batch = Batch(due, options.out, options.group if in_phases else 1, report)
            with (
                _own_server(host, options, places or {}) if host else nullcontext(clients) as ready
            ):
                asyncio.run(batch.run(ready))
    finally:
        status = report.close()
    return status


def _workflow(options: argparse.Namespace) -> Graph:
    graph = (
        read_workflow(options.workflow) if options.workflow else shipped(BY_MODEL[options.model])
    )
    saving = inputs_of(graph, "StemweaveSaveStems")
    saving |= {name: True for name in ("prores", "submixes") if getattr(options, name)}
    if options.timecode:
        saving["timecode"] = timecode_fields(options.timecode)[0]
    if options.lufs is not None:
        lufs = validate(Target, {"lufs": options.lufs}).lufs
        inputs_of(graph, "StemweaveStemMixer").update(normalize=True, lufs=lufs)
    for mixer in nodes_of(graph, "StemweaveStemMixer"):
        mixer["inputs"]["player"] = False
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
    kept.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept, ignore_cleanup_errors=True) as scratch:
        base, arguments = Path(scratch), []
        places = server.model_places(host, base / "models")
        places[_CARRIER_CACHE] = [kept / _CARRIER_CACHE, host / "models" / _CARRIER_CACHE]
        if options.workflow:  # it may use the host's other packs, and its files
            places["custom_nodes"] = [path for path in [host / "custom_nodes"] if path.is_dir()]
            arguments += ["--input-directory", str(host / "input")]
        small = options.model in ("starter", "video-starter") and not options.workflow
        arguments += server.ON_CPU if small else server.device_arguments(options.python)
        command = server.command(host, base, {**places, **more}, options.python)
        with server.started([*command, *arguments], base / "server.log") as (url, process):
            yield [Client(url)]
            if process.poll() is not None:
                say(f"ComfyUI stopped. Its log ends:\n{server.log_tail(base / 'server.log')}")
