"""A server's memory over 200 small scenes on stand-ins: one is invalid, and one is cancelled."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import folder_paths
import psutil

from ..tests.graph import small_scene
from ..tests.rehearsal import stand_ins
from ..tests.rehearsal.stage import stand_in_server

INVALID = 3


def _write_scenes(folder: Path, scenes: int) -> None:
    folder.mkdir()
    for number in range(scenes):
        picture = {"prompt": f"yard {number}", "width": 128, "height": 64, "frames": 25}
        scene = small_scene(
            name=f"shot{number}", seed=number, picture=picture, method={"sigmas": {"steps": 2}}
        )
        data = scene.resolved() | ({"sources": []} if number == INVALID else {})
        (folder / f"{number:03}.json").write_text(json.dumps(data))


def _cancel_one(server: Any) -> None:
    def is_sampling(job: Any) -> bool:
        return any("Sampler" in node["class_type"] for node in job[2].values())

    while not (jobs := list(filter(is_sampling, server.request("/queue")["queue_running"]))):
        time.sleep(0.02)
    server.request(f"/api/jobs/{jobs[0][1]}/cancel", {})


def measure(scenes: int = 200, base: Path | None = None) -> dict[str, Any]:
    base = base or Path(folder_paths.base_path)
    stand_ins.write_all(base / "models")
    _write_scenes(base / "scenes", scenes)
    memory, summaries, began = {}, [], time.perf_counter()
    with stand_in_server(base, base / "output") as server:
        command = [sys.executable, "-P", "-m", "stemweave.tests.rehearsal", "--server", server.url]
        command += [str(base / "scenes"), "--out", str(base / "delivered")]
        for run in range(2):
            with (
                (base / "said").open("w") as said,
                subprocess.Popen(command, stdout=subprocess.PIPE, stderr=said) as process,
            ):
                for count, _ in enumerate(process.stdout or (), start=1):
                    if not run and (count % (scenes // 10) == 0 or count == scenes - 2):
                        memory[count] = psutil.Process(server.process.pid).memory_info().rss >> 20
                    if not run and count == scenes // 3:
                        _cancel_one(server)
            lines = (base / "said").read_text().splitlines()
            summaries.append(next(line for line in lines if line.startswith("1 invalid")))
    return {
        "server_mib_after": memory,
        "runs": summaries,
        "seconds": round(time.perf_counter() - began),
    }
