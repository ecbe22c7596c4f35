#include <criterion/criterion.h>
#include <string.h>

#include "fdctl/comm/analyse/advice.h"
#include "fdctl/comm/statistics.h"

static void assert_advice_under(const FindingIndex *named, Traffic first, Traffic second, const char *expected) {
    const ProfileRank ranks[] = {{.id = 0, .has_detail = true}, {.id = 1, .has_detail = true}};
    g_autoptr(GArray) rows =
        g_array_append_vals(ARRAY_OF(RankTraffic), (RankTraffic[]){{&ranks[0], &first}, {&ranks[1], &second}}, 2);
    g_autoptr(Pool) pool = pool_new();
    const char *advice = advise_on_waiting(pool, rows, named);
    cr_assert(strstr(advice, expected), "%s", advice);
}

static void assert_advice(Traffic first, Traffic second, const char *expected) {
    assert_advice_under(NULL, first, second, expected);
}

Test(advice, on_waiting) {
    Traffic prompt = {.transit_ms = 8, .wait_ms = 2}, early = {.transit_ms = 5, .wait_ms = 5, .sync_ms = 5};
    assert_advice(prompt, prompt, "Little waiting");
    assert_advice(early, prompt, "Rank 1 waits least");
    assert_advice(early, (Traffic){.transit_ms = 11}, "suspect its links");
    assert_advice(early, early, "no captured rank stands out");
    assert_advice((Traffic){.transit_ms = 5, .wait_ms = 5}, prompt, "unequal bandwidth");
    assert_advice((Traffic){.wait_ms = 5, .sync_ms = 5}, prompt, "no transit time");
}

Test(advice, on_waiting_suspects_only_what_the_verdict_names) {
    const Traffic prompt = {.transit_ms = 8}, early = {.transit_ms = 5, .wait_ms = 5, .sync_ms = 5},
                  slow_sender = {.transit_ms = 11}, held_up = {.transit_ms = 5, .wait_ms = 5};
    const struct {
        const char *findings;
        Traffic first, second;
        const char *expected;
    } cases[] = {
        {"[{\"ranks\": [1]}]", early, prompt, "probably arrives last"},
        {"[{\"ranks\": [1]}]", early, slow_sender, "probably arrives last"},
        {"[{\"ranks\": [5]}]", early, prompt, "does not call it late"},
        {"[]", early, slow_sender, "does not call it late"},
        {"[{\"kind\": \"uncaptured_rank\"}]", early, {.elapse_ms = 10, .transit_ms = 1}, "waits on other planes"},
        {"[]", held_up, prompt, "no fault in a link"},
        {"[{\"link_type\": \"RDMA\", \"links\": [{\"src\": 1}]}]", early, slow_sender, "suspect its links"},
        {"[{\"link_type\": \"RDMA\", \"links\": [{\"src\": 5}]}]", early, slow_sender, "does not call it late"},
        {"[{\"link_type\": \"SDMA\"}]", held_up, prompt, "unequal bandwidth"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(cJSON) findings = cJSON_Parse(cases[i].findings);
        g_autoptr(FindingIndex) named = finding_index_new(findings);
        assert_advice_under(named, cases[i].first, cases[i].second, cases[i].expected);
    }
}

Test(advice, on_a_link) {
    cr_assert(strstr(advise_on_link(LINK_RDMA, 0.8, 0), "well used"));
    cr_assert(strstr(advise_on_link(LINK_RDMA, 0.79, 0.79), "too small"));
    cr_assert(strstr(advise_on_link(LINK_RDMA, 0.79, 0.8), "switch"));
    cr_assert(strstr(advise_on_link(LINK_PCIE, 0.5, 1), "contention"));
}

Test(advice, only_the_dominant_side_is_judged) {
    Reference reference = reference_for_chip("");
    g_auto(Traffic) traffic = {0};
    *traffic_flow(&traffic, LINK_RDMA) = (Flow){.size_mb = 10, .time_ms = 1};
    *traffic_flow(&traffic, LINK_HCCS) = *traffic_flow(&traffic, LINK_SDMA) = (Flow){.size_mb = 80, .time_ms = 4.1};
    const RankTraffic row = {&(ProfileRank){.id = 0}, &traffic};
    cr_assert_null(advise_on_flow(&row, LINK_RDMA, &reference, NULL));
    cr_assert_str_eq(advise_on_flow(&row, LINK_HCCS, &reference, NULL), "bandwidth is well used");
}
