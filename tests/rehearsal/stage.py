"""A real ComfyUI server with the stand-ins, and the shipped workflow made ready for it."""

import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import torch

from stemweave.cli import server
from stemweave.cli.client import Client
from stemweave.cli.orders import with_scene
from stemweave.cli.workflows import inputs_of, nodes_of, shipped
from stemweave.core.scene.reading import scene_from_data
from stemweave.tests.host import HOST

WORKFLOW = "video_with_stems"
PACKS = [Path(__file__).with_name("packs")]
STEPS = 8
LONGER_SIDE = 192


def shrunk(scene):
    """A smaller picture and fewer steps. Length, rate and windows stay."""
    data = scene.resolved()
    picture, method = data["picture"], data["method"]
    scale = min(LONGER_SIDE / max(picture["width"], picture["height"]), 1)
    for side in ("width", "height"):
        picture[side] = max(2 * round(picture[side] * scale / 2), 32)
    method.setdefault("sigmas", {})["steps"] = min(scene.method.sigmas.steps, STEPS)
    # A small box covers less of a token in a small picture.
    method.setdefault("router", {})["threshold"] = scene.method.router.threshold * scale**2
    small = {"width": 64, "height": 64, "frames": 33}
    method["capture"] = method.get("capture", {}) | small
    quiet = [method[key] for key in ("formation_quiet", "integration_quiet") if key in method]
    for recipe in [*data["carriers"].values(), *quiet]:
        recipe |= small
    return scene_from_data(data)


def with_stand_ins(graph):
    """For the text encoder, and in place of a tracker."""
    (encoder,) = nodes_of(graph, "CLIPLoader")
    encoder |= {"class_type": "StandInTextEncoder", "inputs": {}}
    inputs_of(graph, "StemweaveSaveStems")["folder"] = ""
    for tracker in nodes_of(graph, "StemweaveTrackEntities"):
        tracker["inputs"]["sam2"] = "none"
    return graph


def rehearsal_graph(scene, workflow=WORKFLOW):
    return for_stand_ins(shipped(workflow), scene)


def for_stand_ins(workflow, scene):
    """The workflow for this scene, with a synthetic mask for each source that needs one."""
    graph = with_stand_ins(with_scene(workflow, scene))
    tracked = [n for n, source in enumerate(scene.sources) if source.is_visible and not source.box]
    for socket, source in enumerate(tracked):
        tracker = inputs_of(graph, "StemweaveTrackEntities")
        inputs = {"scene": tracker["scene"], "source": source}
        graph[f"track{source}"] = {"class_type": "StandInTrack", "inputs": inputs}
        tracker[f"masks.mask{socket}"] = [f"track{source}", 0]
    return graph


def _finish(call):
    """On another thread, since Playwright keeps a loop running on this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, call).result()


class Server:
    """A running ComfyUI, through the command's own client, one call at a time."""

    def __init__(self, url, process):
        self.url, self.process, self._client = url, process, Client(url)

    def request(self, path, data=None):
        return _finish(self._client.request(path.lstrip("/"), data))

    def submit(self, graph):
        _finish(self._client.submit(graph, job := str(uuid.uuid4())))
        return job

    def wait(self, job):
        while not (history := _finish(self._client.outcome(job))):
            time.sleep(0.1)
        return history


@contextmanager
def stand_in_server(base, output, *more, places=None):
    """`base` holds the stand-ins under models/, and keeps the carrier cache between runs."""
    command = server.command(HOST, base, {"custom_nodes": PACKS, **(places or {})})
    command += ["--output-directory", str(output), *more]
    command += [] if torch.accelerator.is_available() else ["--cpu"]
    with server.started(command, base / "server.log") as running:
        yield Server(*running)
