"""Driving pages in a real Chromium, or with COSEG_BROWSER=firefox in a stock Firefox."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

IS_FIREFOX = os.environ.get("COSEG_BROWSER") == "firefox"
CHROMIUM = os.environ.get("COSEG_CHROMIUM") or shutil.which("chromium")
needs_browser = pytest.mark.skipif(
    not (IS_FIREFOX or CHROMIUM), reason="needs chromium on PATH, or COSEG_CHROMIUM"
)
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def engine():
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            path = shutil.which("firefox-esr") or shutil.which("firefox")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def browser(engine):
    errors, context = [], engine.new_context(viewport={"width": 1280, "height": 800})
    context.on("weberror", lambda error: errors.append(error.error))
    yield context
    context.close()
    assert not errors, errors


@pytest.fixture(autouse=True)
def _shared_features(monkeypatch, tmp_path_factory):
    """These tests see the same few pictures again and again."""
    from coseg.networks import cache, loading

    store = cache.ArrayCache(tmp_path_factory.getbasetemp() / "page-features", 10**9)
    monkeypatch.setattr(loading, "feature_cache", lambda: store)
