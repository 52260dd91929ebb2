"""Each node's help page: its own notes, then its inputs as its schema gives them.

After a change of schema: python run.py exec python -P -m stemweave.tests.help_pages
"""

import asyncio
import tempfile
from pathlib import Path

import stemweave
from stemweave.tests.host import ROOT, import_host

HEADING = "## Inputs"


def page_of(schema):
    return ROOT / f"web/docs/{schema.node_id}.md"


def rows(inputs):
    for each in inputs:
        yield each.id, each.tooltip
        for option in getattr(each, "options", None) or ():
            yield from rows(getattr(option, "inputs", ()))


def current(schema):
    notes = page_of(schema).read_text("utf-8").partition(HEADING)[0].strip()
    table = [f"| `{name}` | {tooltip} |" for name, tooltip in dict.fromkeys(rows(schema.inputs))]
    return "\n".join([notes, "", HEADING, "", "| Input | Meaning |", "|---|---|", *table, ""])


def schemas(pack):
    return [node.define_schema() for node in asyncio.run(pack.get_node_list())]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as base:
        import_host(Path(base))
        pack = asyncio.run(stemweave.comfy_entrypoint())
        asyncio.run(pack.on_load())
        for schema in schemas(pack):
            page_of(schema).write_text(current(schema), "utf-8", newline="\n")
