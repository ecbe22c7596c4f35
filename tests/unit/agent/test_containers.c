#include <criterion/criterion.h>

#include "agent/collect/process/containers.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define USER "/user.slice/user-1000.slice/user@1000.service"

static void expect_id(const char *cgroups, const char *expected) {
    g_autofree char *id = container_id_in(cgroups);
    cr_expect_eq(g_strcmp0(id, expected), 0, "%s", cgroups);
}

Test(containers, a_runtimes_cgroup_gives_the_id) {
    expect_id("0::/system.slice/docker-" ID ".scope\n", ID);
    expect_id("5:cpu:/\n4:memory:/kubepods/burstable/pod12/" ID "\n", ID);
    expect_id("0::/docker/" ID USER "/app.slice\n", ID);
}

Test(containers, a_cgroup_that_a_user_named_gives_none) {
    expect_id("0::" USER "/app.slice/docker-" ID ".scope\n", NULL);
    expect_id("4:memory:/user.slice\n1:name=systemd:" USER "/" ID "\n0::/../.." USER "/kubepods/" ID "\n", NULL);
    expect_id("0::/\n", NULL);
}
