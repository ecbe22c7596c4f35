"""The bundle, built on first use. Several test runs may ask at once."""
import functools
import platform

from tests.cluster import BUILD, SOURCE
from tests.private_root import output_of

NATIVE = platform.machine()
PORTABLE = BUILD / "portable"
VERSION = (SOURCE / "VERSION").read_text().strip()


def make(*arguments):
    return output_of("make", "-C", SOURCE, f"BUILD={BUILD.resolve().relative_to(SOURCE.resolve())}", *arguments)


@functools.cache
def bundle(processor=NATIVE):
    """The folder with that processor's packages."""
    make(f"trial-{processor}")
    return BUILD / "bundle" / processor
