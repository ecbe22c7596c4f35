import contextlib
import functools

import pytest

from tests.browser.chromium import Chromium
from tests.browser.firefox import Firefox
from tests.browser.window import DESKTOP_WIDTH
from tests.bundle.built import bundle
from tests.cluster import Cluster
from tests.system.pages import troubled_cluster


@pytest.fixture(scope="session")
def debs():
    return sorted(bundle().glob("*.deb"))


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as running:
        yield running


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    with troubled_cluster(tmp_path_factory.mktemp("troubled")) as running:
        yield running


@pytest.fixture(scope="session")
def window_of():
    """Starts each browser once, when it is first asked for."""
    with contextlib.ExitStack() as started:
        yield functools.cache(lambda kind: started.enter_context(kind()))


@pytest.fixture(params=[Chromium, Firefox], ids=lambda kind: kind.name)
def browser(request, window_of):
    """Runs a test in each browser, in English at a desktop's width, and fails it if the page had an error.

    The browsers take turns test by test, so that they share a module's fixtures.
    """
    window = window_of(request.param)
    window.use_languages("en-US")
    window.use_width(DESKTOP_WIDTH)
    yield window
    assert window.close_page() == []
