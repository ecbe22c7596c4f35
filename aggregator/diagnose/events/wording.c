#include "aggregator/diagnose/events/wording.h"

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

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct {
    const char *(*text_of)(const Fd__Event *event);
    char *(*find)(const char *text, const char *word);
    const char *const *words;
} wordings[] = {
    [SAYS_DISPATCH_TIMEOUT] = {line_of, strstr, WORDS(" dispatch timeout")},
    [SAYS_DEVICE_CALL] = {exception_of, strstr, WORDS("NPU", "ACL", "aclrt", "aclnn", "Memcpy", "error code")},
    [SAYS_PEER_CALL] = {exception_of, strstr,
                        WORDS("distributed.Dist", "HCCL error", "gloo", "Connection", "Broken pipe", "BrokenPipe",
                              "EOFError", "Timeout", "timed out", "ocket", "Barrier", "Deadlock", "SIGTERM", "zmq.",
                              "ActorDied")},
    [SAYS_JOB_PROGRAM] = {program_of, strcasestr,
                          WORDS("python", "pt_", "torch", "ray", "vllm", "mindie", "msrun", "sglang", "acl", "hccl",
                                "deepspeed", "swift", "llamafact", "train")},
};

bool event_says(const Fd__Event *event, Wording wording) {
    const char *text = wordings[wording].text_of(event);
    for (const char *const *word = wordings[wording].words; *word; word++)
        if (wordings[wording].find(text, *word))
            return true;
    return false;
}
