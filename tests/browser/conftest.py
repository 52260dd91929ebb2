"""A real ComfyUI and its own frontend, in headless Chromium, in each mode of drawing nodes."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from stemweave.cli.workflows import inputs_of, shipped
from stemweave.tests.browser.studio import Studio
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.stage import WORKFLOW, stand_in_server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        try:  # without one on the path, Playwright looks for its own
            found = next(filter(None, map(shutil.which, names)), None)
            launched = playwright.chromium.launch(executable_path=found)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("no Chromium. Run: python run.py exec playwright install chromium")
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("browser")
    stand_ins.write_all(base / "models")
    encoder = inputs_of(shipped(WORKFLOW), "CLIPLoader")["clip_name"]
    (base / "models/text_encoders").mkdir()
    (base / "models/text_encoders" / encoder).touch()
    return base


@pytest.fixture(scope="module")
def server(base, browser):
    frontend = os.environ.get("COMFYUI_FRONTEND")
    more = ["--front-end-root", str(Path(frontend).resolve())] if frontend else []
    with stand_in_server(base, base / "out", *more) as server:
        yield server


@pytest.fixture(scope="module", params=["classic", "vue"])
def open_studio(request, browser, server):
    studio = Studio(browser, server, vue=request.param == "vue")
    yield studio
    studio.page.context.close()


@pytest.fixture
def studio(open_studio):
    open_studio.errors.clear()
    yield open_studio
    assert open_studio.errors == []
