"""The plog lines that torch_npu's ranks would write. They are all that is composed in the tests with real PyTorch."""
import os
from datetime import datetime
from pathlib import Path

DEVICES_A_NODE = 2


class Plog:
    """Like CANN, it opens the file anew for each line. `run` is the same number on all ranks of one attempt."""

    def __init__(self, rank: int, size: int, run: int) -> None:
        self.rank, self.size, self.run = rank, size, run
        self.device = rank % DEVICES_A_NODE
        self.path = (Path(os.environ["ASCEND_PROCESS_LOG_PATH"]) / "run/plog"
                     / f"plog-{os.getpid()}_{datetime.now():%Y%m%d%H%M%S}000.log")
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def info(self, message: str) -> None:
        now, pid = datetime.now(), os.getpid()
        stamp = f"{now:%F-%T}.{now.microsecond // 1000:03}.{now.microsecond % 1000:03}"
        with self.path.open("a") as file:
            file.write(f"[INFO] HCCL({pid},python3):{stamp} [op_base.cc:811] [{pid}]{message}\n")

    def join(self) -> None:
        rank, size, device, node = self.rank, self.size, self.device, self.rank // DEVICES_A_NODE
        server, address = f"172.20.0.{21 + node}", f"198.18.{node}.{device + 1}"
        self.info(f"Entry-HcclCommInitRootInfoConfigInner:ranks[{size}], rank[{rank}], rootinfo: host ip[172.20.0.21] "
                  f"port[60000] nicDeploy[1] identifier[group_name_0], deviceLogicId[{device}]")
        self.info(f"[HCCL_TRACE][Flat]SetupAgent rankNum[{size}], rank[{rank}], rootInfo identifier[172.20.0.21%bond0_"
                  f"60000_0_{self.run}], server[{server}%bond0], serverPort[60000]deviceType[2], logicDevId[{device}], "
                  f"phydevId[{device}], deviceIp[{address}]")
        self.info(f"[Communicator Key Info]identifier[group_name_0] rankSize[{size}]")
        self.info(f"[LocalRank Key Info]userRank[{rank}] hostIp[{server}] devicePhyId[{device}] server[{server}] "
                  f"deviceIp[{address}] superPodId[0]")
        self.info(f"[HCCL_TRACE]HcclCommInitRootInfoConfigInner success, take time [7319]us, rankNum[{size}], "
                  f"rank[{rank}]")

    def destroy(self) -> None:
        self.info("Entry-HcclCommDestroy op_base comm destroy complete, take time [613]us, group[group_name_0], "
                  f"deviceLogicId[{self.device}].")
