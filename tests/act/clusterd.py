"""A stand-in for the part of MindCluster's ClusterD that takes public faults. It works on a real API server."""
import json
import re
import threading
import time

RECEIPT = "namespaces/cluster-system/configmaps/statistic-fault-info"
LEVELS = {"NotHandleFaultCodes": "NotHandleFault", "SubHealthFaultCodes": "SubHealthFault",
          "PreSeparateNPUCodes": "PreSeparateNPU", "SeparateNPUCodes": "SeparateNPU"}
LEAST_FAULT_AGE_S = 5


def is_id(text):
    return re.fullmatch(r"[\w.-]{8,128}", text, re.ASCII)


def is_time(ms):
    return isinstance(ms, int) and 1_735_689_600_000 <= ms < 10 ** 13


def is_influence(influence):
    ids = influence["deviceIds"]
    return (re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", influence["nodeName"])
            and 0 < len(ids) == len(set(ids)) and set(ids) <= set(range(32)))


def is_fault(fault):
    return (is_id(fault["faultId"]) and fault["faultType"] in ("NPU", "Node", "Network", "Storage")
            and len(fault["faultCode"]) == 9 and is_time(fault["faultTime"])
            and fault["assertion"] in ("occur", "recover") and re.fullmatch(r"[^\t\n\f\r]{0,512}", fault["description"])
            and 1 <= len(fault["influence"]) <= 1000 and all(map(is_influence, fault["influence"])))


def is_message(message):
    return (is_id(message["id"]) and is_time(message["timestamp"]) and message["version"] == "1.0"
            and 1 <= len(message["faults"]) <= 100 and all(map(is_fault, message["faults"])))


class ClusterD:
    """`settings` is the content of publicCustomization.json. As the real one does, it starts from its receipt and reads
    every labelled ConfigMap. Where that one only logs a malformed message, this one fails the test."""

    def __init__(self, api, settings):
        self.api, self.settings = api, settings
        self.messages = []
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.stop()
        assert all(map(is_message, self.messages)), self.messages
        assert len({message["id"] for message in self.messages}) == len(set(map(json.dumps, self.messages)))

    def start(self):
        self.faults = {(node, entry["faultId"]): (entry, time.monotonic())
                       for node, entries in self.receipt().items() for entry in entries}
        self.seen, self.deletions, self.written = set(), {}, None
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def stop(self):
        self.stopping.set()
        self.thread.join()

    def receipt(self):
        receipt = self.api("GET", RECEIPT)
        return json.loads(receipt["data"]["PublicFaults"]) if receipt else {}

    def _run(self):
        while not self.stopping.wait(0.1):
            for item in self.api("GET", "configmaps?labelSelector=mc-consumer-publicfault%3Dtrue")["items"]:
                if (version := item["metadata"]["resourceVersion"]) not in self.seen:
                    self.seen.add(version)
                    self._take(json.loads(item["data"]["PublicFault"]))
            for key, due_s in list(self.deletions.items()):
                if due_s <= time.monotonic():
                    del self.deletions[key]
                    self.faults.pop(key, None)
            self._write_receipt()

    def _take(self, message):
        self.messages.append(message)
        levels = {code: LEVELS[name] for name, codes in self.settings["publicFaultCode"].items() for code in codes}
        if not is_message(message) or message["resource"] not in self.settings["publicFaultResource"]:
            return
        for fault in (fault for fault in message["faults"] if fault["faultCode"] in levels):
            for influence in fault["influence"]:
                key = influence["nodeName"], fault["faultId"]
                entry = {"resource": message["resource"], "devIds": influence["deviceIds"], "faultId": fault["faultId"],
                         "type": fault["faultType"], "faultCode": fault["faultCode"],
                         "level": levels[fault["faultCode"]], "faultTime": fault["faultTime"] // 1000}
                held = self.faults.get(key, (entry, time.monotonic()))
                if fault["assertion"] == "occur":
                    self.faults[key] = held
                else:
                    self.deletions[key] = held[1] + LEAST_FAULT_AGE_S

    def _write_receipt(self):
        nodes = {}
        for (node, _), (entry, _) in list(self.faults.items()):
            nodes.setdefault(node, []).append(entry)
        if nodes != self.written:
            receipt = {"metadata": {"name": "statistic-fault-info"}, "data": {"PublicFaults": json.dumps(nodes)}}
            if not self.api("PUT", RECEIPT, receipt):
                self.api("POST", RECEIPT.rpartition("/")[0], receipt)
            self.written = nodes
