#include <criterion/criterion.h>
#include <string.h>

#include "agent/collect/process/mounts.h"

static void expect_translation(const char *path, const char *expected) {
    char container[] = "50 40 0:61 / / rw - overlay overlay rw\n"
                       "51 50 8:17 /pods/a\\040b /logs rw - xfs /dev/sdb1 rw\n"
                       "52 51 0:70 / /logs/private rw - tmpfs none rw\n";
    char host[] = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
                  "2 1 8:17 / /data rw - xfs /dev/sdb1 rw\n"
                  "3 1 8:17 /other /mnt rw - xfs /dev/sdb1 rw\n"
                  "4 1 0:61 / /run/rootfs rw - overlay overlay rw\n";
    FILE *from = fmemopen(container, strlen(container), "r");
    FILE *to = fmemopen(host, strlen(host), "r");
    g_auto(GStrv) paths = mounts_translate(path, from, to);
    fclose(from);
    fclose(to);
    g_autofree char *joined = g_strjoinv(",", paths);
    cr_assert_str_eq(joined, expected);
}

Test(mounts, finds_a_volume_and_a_container_root_on_the_host) {
    expect_translation("/logs/plog", "/data/pods/a b/plog");
    expect_translation("/logsbook", "/run/rootfs/logsbook");
}

Test(mounts, finds_nothing_for_a_private_mount) {
    expect_translation("/logs/private/plog", "");
}
