"""Faults in few events, sent over the agents' protocol."""
from tests.wire import Peer, event, now_us, rank_exits, rank_starts


def start_job(cluster, job, node):
    """Starts a job of two ranks. Returns the node's Peer."""
    peer = Peer(cluster, node)
    peer.send()
    peer.send(*rank_starts(job, 0, 2), *rank_starts(job, 1, 2))
    return peer


def crash_job(cluster, job, node):
    """Of a job's two ranks, the one on device 1 crashes. Returns the node's Peer."""
    peer = Peer(cluster, node)
    peer.send(*rank_starts(job, 0, 2), *rank_starts(job, 1, 2))
    peer.send(rank_exits(job, 1, signal=11))
    return peer


def pauses(device, share, time_us):
    """A sample of 15 s of a port's traffic."""
    frames = 15_000_000
    traffic = {"rx_frames": frames, "rx_pfc_frames": round(frames * share), "roce_tx_packets": frames}
    return event(device=device, time_us=time_us, metrics={"interval_us": 15_000_000, "traffic": traffic})


def port_changes(peer, device, up):
    """One that goes down has been so for a minute."""
    peer.send(event(device=device, port={"up": up}, time_us=now_us() - (0 if up else 60_000_000)))


def port_outage_after_clean_end(cluster, job, after_s):
    """A job on two nodes ends well, and then node-a's port goes down."""
    end_us, peers = now_us() - 30_000_000, [Peer(cluster, node) for node in ("node-a", "node-b")]
    for rank, peer in enumerate(peers):
        who = {"job": job, "process": "p", "device": 0}
        identity = {"step": "READY", "comm": "world", "rank": rank, "size": 2, "server": f"10.9.0.{rank}"}
        peer.send(event(**who, time_us=end_us - 60_000_000, start={"uid": 1000}),
                  event(**who, time_us=end_us - 59_000_000, identity=identity))
    down = {"device": 0, "source": "NPU_INFO", "time_us": end_us + after_s * 1_000_000}
    peers[0].send(event(**down, port={"up": False}), event(**down, fault={"code": "Comp_Network_Custom_01"}))
    for peer in peers:
        peer.send(event(job=job, process="p", time_us=end_us, exit={"status": 0}))
    cluster.fdctl("job", "end", job)


def ecc_alarm(device, cleared=False):
    """The driver's word, which is enough to put a card out of service."""
    return event(device=device, source="NPU_INFO", fault={"code": "0x80E01801", "cleared": cleared}, text="health 2")


def past_attempt(peer, job, hours_ago, owner="alice", fault=None, uid=1000):
    """Four ranks that began then, and ran for an hour. With a `fault`, rank 1 logs it 15 minutes before all abort."""
    start_us, hour_us = now_us() - hours_ago * 3600 * 10**6, 3600 * 10**6
    ranks = [{"job": job, "process": f"{job}-{rank}", "pid": 100 + rank, "device": rank} for rank in range(4)]
    events = [event(**who, time_us=start_us, **fact) for rank, who in enumerate(ranks) for fact in (
        {"start": {"uid": uid, "owner": owner}},
        {"identity": {"step": "READY", "comm": "world", "rank": rank, "size": 4, "server": "10.9.0.1"}})]
    if fault:
        events.append(event(**ranks[1], time_us=start_us + hour_us * 3 // 4, fault={"code": fault},
                            text=f"line of {job}"))
    ending = {"status": -1, "signal": 6} if fault else {"status": 0}
    peer.send(*events, *(event(**who, time_us=start_us + hour_us, exit=ending) for who in ranks))


def past_job(cluster, peer, job, *attempt, **details):
    past_attempt(peer, job, *attempt, **details)
    cluster.fdctl("job", "end", job)
