#include "agent/parse/tools/dcmi_answer.h"

char *dcmi_status_text(int status) {
    static const struct {
        int status;
        const char *meaning;
    } meanings[] = {
        {-8001, "bad parameter"},
        {-8002, "not permitted"},
        {-8005, "internal error, or a container holds the device"},
        {-8006, "timeout"},
        {DCMI_INVALID_DEVICE, "invalid device id"},
        {DCMI_NO_DEVICE, "no such device"},
        {-8009, "ioctl failed"},
        {-8010, "message not sent"},
        {-8011, "message not received"},
        {DCMI_NOT_READY, "not ready"},
        {-8013, "busy, or not offered in a container"},
        {-8017, "being upgraded"},
        {-8020, "resource occupied"},
        {DCMI_UNSUPPORTED, "not supported"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (meanings[i].status == status)
            return g_strdup_printf("%s (%d)", meanings[i].meaning, status);
    return g_strdup_printf("error %d", status);
}

char *dcmi_answer_failure(const DcmiAnswer *answer) {
    g_autofree char *cause = answer->status == DCMI_NOT_LOADED ? g_strndup(answer->text, sizeof answer->text)
                                                               : dcmi_status_text(answer->status);
    return g_strdup_printf("%.*s: %s", (int)sizeof answer->function, answer->function, cause);
}
