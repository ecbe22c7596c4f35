#include <criterion/criterion.h>

#include "aggregator/serve/quota.h"

#define SECOND_US G_TIME_SPAN_SECOND
#define NOW_US (1000 * SECOND_US)

static const QuotaKey ada = {"uid 1", true}, bob = {"uid 2", true}, eve = {"uid 3", true}, far = {"192.0.2.7", false};

static unsigned take_all(Quota *quota, QuotaKey key, unsigned most) {
    unsigned taken = 0;
    while (quota_take(quota, key, most))
        taken++;
    return taken;
}

Test(quota, each_client_has_its_share_and_local_users_one_together) {
    g_autoptr(Quota) quota = quota_new(2);
    cr_expect_eq(take_all(quota, ada, 3), 3);
    cr_expect_eq(take_all(quota, bob, 3), 3);
    cr_expect_eq(take_all(quota, eve, 3), 0);
    cr_expect_eq(take_all(quota, far, 3), 3);
    quota_give_back(quota, ada);
    cr_expect_eq(take_all(quota, eve, 3), 1);
}

Test(quota, credit_is_spent_and_comes_back) {
    g_autoptr(Quota) quota = quota_new(2);
    quota_charge(quota, ada, QUOTA_CREDIT_US, NOW_US);
    cr_expect_eq(quota_wait_us(quota, ada, NOW_US), 0);
    quota_charge(quota, ada, SECOND_US, NOW_US);
    cr_expect_eq(quota_wait_us(quota, ada, NOW_US), SECOND_US);
    cr_expect_eq(quota_wait_us(quota, ada, NOW_US + SECOND_US), 0);
    cr_expect_eq(quota_wait_us(quota, bob, NOW_US), 0);
    quota_charge(quota, bob, QUOTA_CREDIT_US + SECOND_US, NOW_US);
    cr_expect_eq(quota_wait_us(quota, eve, NOW_US), SECOND_US);
    cr_expect_eq(quota_wait_us(quota, far, NOW_US), 0);
}

Test(quota, a_crowd_of_other_clients_forgives_no_debt_and_frees_nothing_held) {
    g_autoptr(Quota) quota = quota_new(2);
    take_all(quota, ada, 1);
    quota_charge(quota, far, 100 * SECOND_US, NOW_US);
    for (int i = 0; i < 10000; i++) {
        g_autofree char *name = g_strdup_printf("%d", i);
        quota_charge(quota, (QuotaKey){name}, 1, NOW_US + i);
    }
    cr_expect_not(quota_take(quota, ada, 1));
    cr_expect_gt(quota_wait_us(quota, far, NOW_US + SECOND_US), 0);
}
