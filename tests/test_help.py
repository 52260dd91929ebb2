"""What ComfyUI shows of each node."""

from stemweave.tests.help_pages import HEADING, current, page_of, rows, schemas
from stemweave.tests.host import ROOT


def test_every_input_has_a_tooltip(pack):
    assert [(s.node_id, n) for s in schemas(pack) for n, tip in rows(s.inputs) if not tip] == []


def test_every_node_has_a_current_help_page_and_there_is_no_other(pack):
    assert {page_of(schema) for schema in schemas(pack)} == set(ROOT.glob("web/docs/*"))
    for schema in schemas(pack):
        page = page_of(schema).read_text("utf-8")
        assert page == current(schema), "run tests/help_pages.py"
        assert page.index(HEADING) > 60, schema.node_id
