#include <criterion/criterion.h>

#include "aggregator/alert/incident.h"

static bool is_covered(const char *packed, const char *job) {
    g_autoptr(GArray) silences = silences_new();
    g_array_append_vals(silences, &(Silence){SILENCE_JOB, g_strdup(job), 2}, 1);
    Incident *incident = incident_unpack(packed);
    bool covered = silences_cover(silences, incident, 1) > 0;
    incident_free(incident);
    return covered;
}

Test(silences, a_first_run_answers_to_its_plain_id_and_to_its_number) {
    const char *first = "{\"id\": \"a\", \"job\": \"n:1\", \"is_first_run\": true}";
    cr_expect(is_covered(first, "n:1"));
    cr_expect(is_covered(first, "n:1~1"));
    cr_expect_not(is_covered(first, "n:1~2"));
    cr_expect_not(is_covered("{\"id\": \"a\", \"job\": \"n:1~2\"}", "n:1~1"));
    cr_expect_not(is_covered("{\"id\": \"a\"}", "~1"));
}
