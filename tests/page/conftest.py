from collections.abc import Iterator
from threading import Thread

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

from monitor.view.snapshot import Snapshot
from tests.page.site import Site
from tests.page.traffic import HOSTILE, HOSTILE_MODEL, classified, scored, snapshot_of
from tests.programs import require


@pytest.fixture(scope="session")
def fleet() -> Snapshot:
    """`intent` breaks in one region at 02:00, `mended` broke and recovered, `loans` is well."""
    events = [
        *classified("intent", range(150), broken=range(120, 150)),
        *classified("mended", range(150), broken=range(50, 65)),
        *scored("loans", range(150)),
        '{"prediction": "private-payload", "label"',
    ]
    return snapshot_of(events, models={"loans": {"fairness": ["sex"]}})


@pytest.fixture(scope="session")
def hostile() -> Snapshot:
    names = {"classes": HOSTILE, "regions": HOSTILE[1:] + HOSTILE[:1], "per_minute": 200}
    return snapshot_of(classified(HOSTILE_MODEL, range(70), broken=range(50, 70), **names))


@pytest.fixture(scope="session")
def many_classes() -> Snapshot:
    classes = [f"domain_{code // 15}/a_rather_long_intent_{code}" for code in range(150)]
    return snapshot_of(classified("wide", range(60), classes=classes))


# Playwright holds this thread's event loop for as long as it runs, so it must not outlive a module.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def site(fleet: Snapshot) -> Iterator[Site]:
    with Site(fleet) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def page(browser: Browser, site: Site) -> Iterator[Page]:
    """Fails its test on a console error, a dialog, or a request for anything but the page."""
    faults: list[str] = []
    own = (f"{site.url}?", f"{site.url}runbook", "file://")
    with browser.new_context(viewport={"width": 1280, "height": 600}) as context:
        page = context.new_page()
        page.clock.install()
        page.on("console", lambda m: faults.append(m.text) if m.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda r: None if r.url == site.url or r.url.startswith(own) else faults.append(r.url),
        )
        yield page
    assert not faults
