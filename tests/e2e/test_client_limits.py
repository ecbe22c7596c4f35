"""One client cannot take either port away from the others."""
import contextlib
import re
import resource
import select
import socket

import pytest

from tests import wire
from tests.cluster import PATIENCE_S, Cluster, wait_for
from tests.users import ask, ask_as, connect_as, needs_root, run_as, user
from tests.wire import Peer

pytestmark = needs_root

ADA, BOB, READER = 4001, 4002, 4004
CONNECTIONS, REQUESTS_PER_S = 10, 4


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, "--client-connections", CONNECTIONS, "--client-requests", REQUESTS_PER_S,
                 "--read-user", READER) as running:
        yield running


@pytest.fixture
def held():
    """Closes what a test keeps open."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with contextlib.ExitStack() as stack:
        yield lambda connection: stack.enter_context(contextlib.closing(connection))
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def refusals(cluster, port, limit):
    text = ask_as(0, cluster, "/metrics").text
    return int(re.search(rf'^faultd_limit_refusals_total{{port="{port}",limit="{limit}"}} (\d+)', text, re.M)[1])


def count_closed(connections):
    poller = select.poll()
    for connection in connections:
        poller.register(connection, select.POLLRDHUP)
    return len(poller.poll(0))


def test_too_many_requests_get_429_and_fdctl_waits_them_out(cluster, held):
    ada, root = held(connect_as(ADA, cluster)), held(connect_as(0, cluster))
    answers = [ask(ada, "/api/v1/jobs") for _ in range(100)]
    assert answers[0].status == 200 and sum(answer.status == 429 for answer in answers) > 50
    refusal = next(answer for answer in answers if answer.status == 429)
    assert int(refusal.getheader("Retry-After")) >= 1 and "too many requests from uid 4001" in refusal.text
    assert refusals(cluster, "api", "requests") == sum(answer.status == 429 for answer in answers)
    assert {ask(root, "/api/v1/jobs").status for _ in range(100)} == {200}
    assert ask_as(BOB, cluster, "/metrics").status == 200
    wait_for(lambda: ask(ada, "/api/v1/jobs").status == 429, "the credit to run out")
    run_as(ADA, cluster, "fdctl", "jobs")


def test_connections_past_the_limit_get_429_and_then_nothing(cluster, held):
    kept = [held(connect_as(ADA, cluster)) for _ in range(CONNECTIONS)]
    refusal = ask_as(ADA, cluster, "/healthz")
    assert (refusal.status, refusal.getheader("Retry-After")) == (429, "1") and "--client-connections" in refusal.text
    flood = [held(connect_as(ADA, cluster)).sock for _ in range(100)]
    wait_for(lambda: count_closed(flood) >= 80, "the flood to be dropped")
    assert refusals(cluster, "api", "connections") == 101
    assert ask(kept[0], "/healthz").status == ask_as(BOB, cluster, "/healthz").status == 200
    kept[0].close()
    for connection in flood:
        connection.close()
    wait_for(lambda: ask_as(ADA, cluster, "/healthz").status == 200, "the freed place")


def test_a_user_with_many_uids_leaves_room_for_root_and_a_reader(cluster, held):
    flood = [held(connect_as(100_000 + number, cluster)).sock for number in range(300)]
    wait_for(lambda: count_closed(flood) >= 150, "the flood to be dropped")
    assert {ask(held(connect_as(0, cluster)), "/healthz").status for _ in range(3 * CONNECTIONS)} == {200}
    assert ask_as(READER, cluster, "/metrics").status == 200


def test_a_user_gets_few_connections_to_the_agents_port_and_root_any_number(cluster, held):
    with user(ADA):
        flood = [held(socket.create_connection(("127.0.0.1", cluster.agent_port), PATIENCE_S)) for _ in range(30)]
    wait_for(lambda: count_closed(flood) == 22, "all but eight to be closed")
    assert refusals(cluster, "agents", "connections") == 22
    for peer in [Peer(cluster, f"n{number}") for number in range(30)]:
        held(peer.socket)
        peer.send()


def test_connections_that_never_greet_cannot_use_up_the_descriptors(tmp_path, held):
    with Cluster(tmp_path, prefix=["prlimit", "--nofile=1024"]) as cluster:
        agent = Peer(cluster)
        with user(ADA):
            flood = [held(socket.create_connection(("127.0.0.1", cluster.agent_port), PATIENCE_S)) for _ in range(1200)]
        wait_for(lambda: refusals(cluster, "agents", "connections") == 1192, "the refusals")
        wait_for(lambda: count_closed(flood) >= 1192, "the flood to be dropped")
        agent.send()
        Peer(cluster, "newcomer").send()


def test_a_user_who_sends_and_never_reads_holds_up_no_agent(cluster, held):
    with user(ADA):
        flooder = held(Peer(cluster).socket)
    flooder.sendall(wire.frame(b"") * 1000)
    Peer(cluster).send()
    wait_for(lambda: refusals(cluster, "agents", "requests") == 1, "the flooder to be cut off")
