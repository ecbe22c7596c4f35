#include "aggregator/diagnose/symptom.h"

const char *symptom_text(Symptom symptom) {
    static const char *const texts[] = {
        [SYMPTOM_ERRORS_ONLY] = "Some ranks logged errors, and none logged a timeout.",
        [SYMPTOM_NO_ERRORS] = "No rank logged an error.",
        [SYMPTOM_LINK_LATE] = "All ranks of a group timed out making links, further apart than the timeout.",
        [SYMPTOM_LINK] = "Ranks timed out while making links to their peers.",
        [SYMPTOM_AICPU_WAIT] = "AI CPU tasks timed out waiting for a peer.",
        [SYMPTOM_WAIT_LATE] = "All ranks of a group timed out in a collective, further apart than the timeout.",
        [SYMPTOM_WAIT_ALL] = "All known ranks of a group timed out in a collective together.",
        [SYMPTOM_WAIT_SOME] = "Some ranks of a group timed out in a collective, and others logged no timeout.",
        [SYMPTOM_ERROR_BEFORE_WAITS] = "A rank failed with an error of its own, and others then timed out.",
        [SYMPTOM_NO_RANKS] = "The plog has errors but no line that gives a rank.",
        [SYMPTOM_NO_PLOG] = "There is no plog.",
        [SYMPTOM_CQE] = "RoCE retransmissions ran out (error CQE).",
        [SYMPTOM_INIT_LATE] = "All ranks timed out creating a communicator, further apart than the timeout.",
        [SYMPTOM_INIT_ALL] = "All known ranks timed out creating a communicator together.",
        [SYMPTOM_INIT_SOME] = "Some ranks timed out creating a communicator that others did not join.",
        [SYMPTOM_TLS] = "The TLS switch is not the same on all devices.",
        [SYMPTOM_INIT_NO_LOG] = "A rank never reached the root of its communicator and has no log.",
        [SYMPTOM_INDEX] = "Ranks of a group timed out at different operator indexes.",
        [SYMPTOM_OPERATOR] = "Ranks of a group timed out in different operators, or with different parameters.",
        [SYMPTOM_WAIT_CYCLE] = "Ranks wait for each other in a loop.",
        [SYMPTOM_WAIT_LOCAL] = "The waiting chain ends at a device that waits for one of its own streams.",
        [SYMPTOM_HEARTBEAT] = "HCCL's heartbeat reported a device.",
        [SYMPTOM_EMPTY_PLOG] = "The plog has neither a rank nor an error.",
        [SYMPTOM_RESTART_NO_RANK] = "After a restart, a process never logged its rank.",
        [SYMPTOM_KV_PULL] = "Pulling the KV cache from another instance failed.",
        [SYMPTOM_HOST_WAITING] = "No rank logged an error, but most hosts keep waiting for their devices.",
        [SYMPTOM_KV_LINK] = "Setting up a KV-cache link to another instance failed.",
        [SYMPTOM_TRANSPORT] = "Setting up a transport to a peer failed.",
        [SYMPTOM_TRANSPORT_NO_PEER] = "Setting up a transport failed, and the peer cannot be tied to a device.",
    };
    return texts[symptom];
}
