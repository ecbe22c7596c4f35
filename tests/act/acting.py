"""Makes a real aggregator act."""
from tests.cluster import wait_for
from tests.wire import Peer, event

NO_BREAKER = ("--act-max-out", 100, "--act-max-rate", 100)


def report_fault(cluster, node, devices=(2,)):
    """As the agent of `node` does when the driver reports broken cards. Once for each node."""
    peer = Peer(cluster, node, cluster.fdctl("enroll", node).stdout.strip())
    peer.send(*(event(device=device, source="NPU_INFO", fault={"code": "0x80E01801"}) for device in devices))


def await_action(actions, node, action, outcome):
    """`actions()` is the output of `fdctl actions --json`. Returns the row."""
    def rows():
        return [row for row in actions() if (row["node"], row["action"], row["outcome"]) == (node, action, outcome)]

    try:
        return wait_for(rows, f"{action} of {node} to be {outcome}")[0]
    except TimeoutError as error:
        raise AssertionError(f"{error}: {actions()}") from None
