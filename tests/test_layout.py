"""Imports run one way, and the tree is a complete package."""

import ast
import subprocess
import sys

import pytest
import tomllib

from stemweave.tests.host import ROOT

HOST_MODULES = {
    "comfy",
    "comfy_execution",
    "comfy_extras",
    "comfyui_version",
    "folder_paths",
    "nodes",
    "server",
}


def imports(folder):
    """Modules that the folder's files import, the pack's own from its root and marked by a dot."""
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = ["", *file.relative_to(ROOT).parts[: -node.level]] if node.level else []
                yield file, ".".join([*start, node.module or ""])


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("core", {*HOST_MODULES, "comfy_api", ".nodes", ".cli"}),
        ("cli", {*HOST_MODULES, "comfy_api", ".nodes"}),
        ("nodes", {".cli"}),
    ],
)
def test_imports_run_one_way(folder, forbidden):
    prefixes = tuple(f"{name}." for name in (*forbidden, "stemweave", ".tests", ".benchmarks"))
    assert [pair for pair in imports(folder) if f"{pair[1]}.".startswith(prefixes)] == []


def test_only_nodes_host_knows_comfyuis_internals():
    inside = {
        file.relative_to(ROOT).parts[1]
        for file, name in imports("nodes")
        if name.split(".")[0] in HOST_MODULES
    }
    assert inside == {"host"}


@pytest.mark.parametrize("pair", [("sonicweave", "soundwich"), ("soundwich", "sonicweave")])
def test_the_two_papers_do_not_import_each_other(pair):
    assert [name for _, name in imports(f"core/{pair[0]}") if pair[1] in name] == []


def test_checking_or_rendering_a_scene_does_not_import_torch():
    code = "import sys, stemweave.cli.main, stemweave.cli.render; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_pyproject_lists_every_shipped_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [
        file.parent.relative_to(ROOT)
        for top in ("core", "nodes", "cli", "starter")
        for file in (ROOT / top).rglob("__init__.py")
    ]
    assert set(listed) == {
        "stemweave",
        *(".".join(("stemweave", *folder.parts)) for folder in found),
    }
