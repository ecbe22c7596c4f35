#include "common/wording.h"

#include <string.h>

static const char *line_of(const Fd__Event *event) {
    return event->text;
}

static const char *exception_of(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_FAULT && event->fault->console ? event->fault->console->exception : "";
}

static const char *program_of(const Fd__Event *event) {
    for (size_t i = 0; event->fact_case == FD__EVENT__FACT_FAULT && i < event->fault->n_attributes; i++)
        if (g_str_equal(event->fault->attributes[i]->name, "program"))
            return event->fault->attributes[i]->value;
    return "";
}

static const char *gap_reason_of(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_GAP ? event->gap->reason : "";
}

// As in running text or in CamelCase: NPU does not begin a word of INPUT_DIR, and Timeout does one of ReadTimeout.
static bool begins_word(const char *text, const char *at) {
    return at == text || !g_ascii_isalpha(at[-1]) ||
           (g_ascii_isupper(*at) && (g_ascii_islower(at[-1]) || g_ascii_islower(at[1])));
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct {
    const char *(*text_of)(const Fd__Event *event);
    char *(*find)(const char *text, const char *word);
    const char *const *words;
    bool inside_words; // they also count in the middle of one
} wordings[] = {
    [SAYS_DISPATCH_TIMEOUT] = {line_of, strcasestr, WORDS(" dispatch timeout"), .inside_words = true},
    [SAYS_ALLOCATION] = {line_of, strcasestr, WORDS("alloc", "out of memory", "207001", "[devmm]"),
                         .inside_words = true},
    [SAYS_TRANSFER] = {line_of, strcasestr, WORDS("cqe", "sdma", "HCCL("), .inside_words = true},
    [SAYS_DEVICE_CALL] = {exception_of, strstr, WORDS("NPU", "ACL", "aclrt", "aclnn", "Memcpy", "error code")},
    [SAYS_PEER_CALL] = {exception_of, strstr,
                        WORDS("distributed.Dist", "HCCL error", "gloo", "Connection", "Broken pipe", "BrokenPipe",
                              "EOFError", "Timeout", "timed out", "socket", "Socket", "Barrier", "Deadlock", "SIGTERM",
                              "zmq.", "ActorDied")},
    [SAYS_CHILD_FAILED] = {exception_of, strcasestr,
                           WORDS("above", "worker", "engine", "server", "subprocess", "process", "child", "actor",
                                 "initializ", "start", "launch", "died", "exit", "logs")},
    [SAYS_DEATH] = {line_of, strcasestr,
                    WORDS("died", "dead", "killed", "exitcode", "exit code", "exited", "exits with")},
    [SAYS_JOB_PROGRAM] = {program_of, strcasestr,
                          WORDS("python", "ipython", "pt_", "torch", "pytorch", "ray", "vllm", "mindie", "msrun",
                                "sglang", "acl", "hccl", "deepspeed", "swift", "llamafact", "train", "pretrain")},
    [SAYS_NOTHING_LOST] = {gap_reason_of, strstr, WORDS("are stored twice", "has a line over")},
    [SAYS_EXITS_LOST] = {gap_reason_of, strstr, WORDS("ranks ended while", "may be missing")},
    [SAYS_SPOOL_FULL] = {gap_reason_of, strstr, WORDS("spool was full")},
};

bool event_says(const Fd__Event *event, Wording wording) {
    const char *text = wordings[wording].text_of(event);
    for (const char *const *word = wordings[wording].words; *word; word++)
        for (const char *at = text; (at = wordings[wording].find(at, *word)); at++)
            if (wordings[wording].inside_words || begins_word(text, at))
                return true;
    return false;
}

Span event_kernel_name(const Fd__Event *event) {
    static const char *const keys[] = {"kernel_name", "kernelName", "op_name"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *at = strcasestr(event->text, keys[i]);
        at = at ? at + strlen(keys[i]) + strspn(at + strlen(keys[i]), " ") : "";
        at = *at == '=' ? at + strspn(at, "= ") : "";
        size_t len = strcspn(at, ",. \n[");
        if (len)
            return (Span){at, len};
    }
    return SPAN_NONE;
}
