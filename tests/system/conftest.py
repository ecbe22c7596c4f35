import pytest

from tests.browser import Browser
from tests.bundle.built import bundle


@pytest.fixture(scope="session")
def debs():
    return sorted(bundle().glob("*.deb"))


@pytest.fixture(scope="module")
def window():
    with Browser() as browser:
        browser.accept_any_certificate()
        yield browser
