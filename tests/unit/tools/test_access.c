#include <criterion/criterion.h>
#include <linux/capability.h>

#include "agent/collect/devices/access.h"

#define BIT(capability) (UINT64_C(1) << (capability))

static const Confinement privileged_pod = {.sees_host_pids = true,
                                           .in_first_user_namespace = true,
                                           .memory_cgroup_writable = true,
                                           .capabilities = BIT(CAP_AUDIT_READ + 1) - 1};

static void expect_refused(Confinement confinement, const char *cause) {
    g_autoptr(GError) error = NULL;
    cr_assert_not(driver_access_allowed(confinement, &error));
    cr_expect(strstr(error->message, cause), "got: %s", error->message);
}

Test(access, the_hosts_mount_namespace_needs_no_right) {
    cr_expect(driver_access_allowed((Confinement){.sees_host_pids = true, .shares_init_mounts = true}, NULL));
}

Test(access, a_containers_own_pid_1_is_not_the_host) {
    expect_refused((Confinement){.shares_init_mounts = true}, "host's pid 1");
}

Test(access, an_administrator_needs_no_capability_newer_than_the_drivers_list_and_no_host_pids) {
    Confinement confinement = privileged_pod;
    cr_expect(driver_access_allowed(confinement, NULL));
    confinement.sees_host_pids = false;
    cr_expect(driver_access_allowed(confinement, NULL));
}

Test(access, an_administrator_needs_all_three_conditions) {
    for (int capability = 0; capability <= CAP_AUDIT_READ; capability++) {
        Confinement confinement = privileged_pod;
        confinement.capabilities &= ~BIT(capability);
        expect_refused(confinement, "capabilities");
    }
    Confinement remapped = privileged_pod, read_only = privileged_pod;
    remapped.in_first_user_namespace = read_only.memory_cgroup_writable = false;
    expect_refused(remapped, "user namespace");
    expect_refused(read_only, "read-only");
}
