"""A real browser, with its own traffic switched off."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("The review page's tests need chromium on PATH: apt-get install chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS) as browser,
    ):
        yield browser


@pytest.fixture(scope="session")
def context(browser):
    return browser.new_context(offline=True)


@pytest.fixture
def tab(browser):
    """A tab that can reach loopback, and must ask for nothing else."""
    with browser.new_context(viewport={"width": 1366, "height": 650}) as context:
        faults, addresses = [], []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: addresses.append(request.url))
        yield context.new_page()
    assert not faults
    assert all(address.startswith(("http://127.0.0.1:", "data:", "blob:")) for address in addresses)


@pytest.fixture
def page(context):
    """A tab with empty storage, which must raise no error and ask for nothing outside."""
    page, faults, addresses = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: addresses.append(request.url))
    yield page
    page.evaluate("location.protocol === 'file:' && localStorage.clear()")
    for tab in context.pages:
        tab.close()
    assert not faults
    assert {address.partition(":")[0] for address in addresses} <= {"file", "data", "blob"}
