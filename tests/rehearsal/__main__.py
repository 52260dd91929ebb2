"""`stemweave render` with the shipped LTX-2.5 workflow, on tiny stand-ins."""

import hashlib
import sys
from pathlib import Path

from stemweave.cli.main import main
from stemweave.cli.render import render
from stemweave.cli.server import cache_folder
from stemweave.tests.host import HOST, ROOT, import_host
from stemweave.tests.rehearsal.stage import PACKS, for_stand_ins, shrunk

HERE = Path(__file__).parent
FOLDERS = ("diffusion_models", "vae", "latent_upscale_models", "stemweave_carrier_cache")
RECIPES = ("core/soundwich/ltx_config.py", "nodes/host/quantising.py")


def prepared_models():
    """A folder with stand-ins for this host, made once."""
    recipe = [
        HOST / "comfyui_version.py",
        HERE / "stand_ins.py",
        *(ROOT / name for name in RECIPES),
    ]
    key = hashlib.sha256(b"".join(file.read_bytes() for file in recipe)).hexdigest()[:12]
    base = cache_folder() / "rehearsal" / key
    if not (base / "ready").exists():
        import_host(base)
        from stemweave.tests.rehearsal import stand_ins

        stand_ins.write_all(base / "models")
        (base / "ready").touch()
    return base / "models"


def rehearse(options):
    print("Rehearsing on tiny random stand-ins, so the output is noise.", file=sys.stderr)
    places = {"custom_nodes": PACKS}
    if not options.server:
        models = prepared_models()
        places |= {name: [models / name] for name in FOLDERS}
    return render(options, lambda graph, scene: for_stand_ins(graph, shrunk(scene)), places)


if __name__ == "__main__":
    sys.exit(main(["render", "--out", "rehearsal", *sys.argv[1:]], rehearse))
