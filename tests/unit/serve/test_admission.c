#include <criterion/criterion.h>

#include "aggregator/serve/admission.h"

static void keep_status(BatchResult result, void *status) {
    *(Fd__Ack__Status *)status = result.status;
    g_free(result.message);
}

static Fd__Ack__Status apply(Applicant *applicant, const Admission *admission, const char *node) {
    Fd__Batch batch = FD__BATCH__INIT;
    batch.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    batch.node = (char *)node;
    uint8_t bytes[64];
    static Fd__Ack__Status status;
    *applicant = (Applicant){admission, {.uid = NO_UID, .name = "192.0.2.7"}, keep_status, &status};
    admission_decide(applicant, (Span){(const char *)bytes, fd__batch__pack(&batch, bytes)});
    return status;
}

Test(admission, one_node_cannot_hold_the_slots_of_the_others_behind_its_address) {
    Trust *trust = trust_open(&(AccessSettings){0}, "", NULL);
    g_autoptr(Quota) quota = quota_new(1);
    QuotaRefusals refusals = {0};
    Admission admission = {trust, &(Endpoint){.loopback = false}, NULL, quota, &refusals};
    Applicant greedy[100], other;
    unsigned admitted = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(greedy); i++)
        admitted += apply(&greedy[i], &admission, "greedy") == FD__ACK__STATUS__STORED;
    cr_expect(admitted == 32 && refusals.requests == 68);
    cr_expect_eq(apply(&other, &admission, "other"), FD__ACK__STATUS__STORED);
    admission_finish(&other);
    for (size_t i = 0; i < G_N_ELEMENTS(greedy); i++)
        admission_finish(&greedy[i]);
    cr_expect_eq(apply(&other, &admission, "greedy"), FD__ACK__STATUS__STORED);
    admission_finish(&other);
    trust_free(trust);
}
