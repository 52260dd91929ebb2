"""Starting a ComfyUI of our own, on loopback, with this copy of the pack."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import StemweaveError

Places = Mapping[str, Sequence[Path]]  # by ComfyUI's folder names, such as custom_nodes

_PACK = Path(__file__).resolve().parents[1]
ON_CPU = ("--cpu", "--use-pytorch-cross-attention")  # its default attention there is slower
_LOOPBACK = "127.0.0.1"
_START_SECONDS = 300
_POLL_SECONDS = 0.05
_HAS_NO_ACCELERATOR = "import sys, torch; sys.exit(3 * (not torch.accelerator.is_available()))"


def cache_folder() -> Path:
    return Path(os.environ.get("STEMWEAVE_CACHE") or Path.home() / ".cache/stemweave").resolve()


def command(host: Path, base: Path, places: Places, python: str = sys.executable) -> list[str]:
    """Runs the ComfyUI in `host` so that it writes only under `base`, and looks in `places` too."""
    for folder in ("custom_nodes", "input", "user", "pack"):
        (base / folder).mkdir(parents=True, exist_ok=True)
    _link(base / "pack/stemweave")
    # Ours loads last, so that it wins over another copy.
    places = {**places, "custom_nodes": [*places.get("custom_nodes", ()), base / "pack"]}
    config = {name: "\n".join(map(str, folders)) for name, folders in places.items()}
    (base / "paths.yaml").write_text(json.dumps({"stemweave": config}, ensure_ascii=False), "utf-8")
    has_offline = '"--offline"' in (host / "comfy/cli_args.py").read_text("utf-8")
    offline = "--offline" if has_offline else "--disable-api-nodes"  # its earlier name
    return [
        *(python, str(host / "main.py")),
        *("--listen", _LOOPBACK, offline, "--disable-auto-launch"),
        *("--base-directory", str(base), "--extra-model-paths-config", str(base / "paths.yaml")),
        *("--database-url", "sqlite:///:memory:"),
    ]


def _link(link: Path) -> None:
    """ComfyUI loads every folder beside a pack, which in site-packages would be a great many."""
    if os.path.lexists(link):
        link.unlink()
    if sys.platform == "win32":  # a junction needs no privilege; a symbolic link does
        import _winapi

        _winapi.CreateJunction(str(_PACK), str(link))
    else:
        link.symlink_to(_PACK, target_is_directory=True)


def device_arguments(python: str = sys.executable) -> list[str]:
    """Without an accelerator, ComfyUI starts only if it is told so."""
    asked = subprocess.run([python, "-c", _HAS_NO_ACCELERATOR], capture_output=True)
    return list(ON_CPU) if asked.returncode == 3 else []


def model_places(host: Path, models: Path) -> dict[str, list[Path]]:
    """The host's model folders, each behind our own: nodes write to the first of a name."""
    folders = (folder for folder in host.glob("models/*") if folder.is_dir())
    return {folder.name: [models / folder.name, folder] for folder in folders}


@contextmanager
def started(arguments: Sequence[str], log: Path) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run a `command` on a free port until the block ends. Gives its address and its process."""
    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    whole = [*arguments, "--port", str(port)]
    with log.open("wb") as output, subprocess.Popen(whole, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise StemweaveError(
                        f"ComfyUI did not start. Is {arguments[0]} the Python that it uses? "
                        f"Name that one with --python. Its log ends:\n{log_tail(log)}"
                    )
                time.sleep(_POLL_SECONDS)
            yield f"http://{_LOOPBACK}:{port}", process
        finally:
            process.terminate()


def log_tail(log: Path) -> str:
    return "\n".join(log.read_text("utf-8", "replace").splitlines()[-8:])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_LOOPBACK, port)) == 0


def serve(arguments: Sequence[str]) -> int:
    """Run COMFYUI_DIR in the foreground with its own models."""
    host, base = Path(os.environ["COMFYUI_DIR"]), cache_folder() / "serve"
    whole = command(host, base, model_places(host, base / "models"))
    print(f"Outputs and carriers go under {base}", file=sys.stderr)
    try:
        return subprocess.call([*whole, *device_arguments(), *arguments])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1:]))
