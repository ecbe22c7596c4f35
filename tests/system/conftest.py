import pytest

from tests.browser import Browser
from tests.cluster import BUILD
from tests.private_root import SOURCE, output_of


@pytest.fixture(scope="session")
def debs():
    output_of("make", "-C", SOURCE, "deb", f"BUILD={BUILD}")
    return sorted((BUILD / "deb").glob("*.deb"))


@pytest.fixture(scope="module")
def window():
    with Browser() as browser:
        browser.accept_any_certificate()
        yield browser
