"""The `node` fixture, as a pytest plugin."""
import pytest

from tests.agent.node import Node
from tests.agent.receiver import Receiver, load_schema


@pytest.fixture(scope="session")
def schema(tmp_path_factory):
    return load_schema(tmp_path_factory.mktemp("schema"))


@pytest.fixture
def node(tmp_path, schema):
    node = Node(tmp_path, Receiver(schema))
    yield node
    node.release()
    for rank in node.ranks:
        rank.process.kill()
        rank.process.wait()
    node.receiver.close()
    if node.agent and node.agent.poll() is None:
        node.stop()
