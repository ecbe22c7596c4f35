#include <criterion/criterion.h>

#include "common/device_names.h"

static GPtrArray *list_of(const char *names) {
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) split = g_strsplit(names, ";", -1);
    for (char **name = split; *name; name++)
        g_ptr_array_add(list, g_strdup(*name));
    return list;
}

Test(device_names, ranges) {
    static const char *const cases[][2] = {
        {"", ""},
        {"a device-3", "a device-3"},
        {"a device-10;a device-9;a device-9", "a device-9, a device-10"},
        {"a device-6;a device-2;a device-1;a device-0;a device-3", "a device-[0-3,6]"},
        {"a device-0;a device-2;a device-4;b device-1", "a device-[0,2,4], b device-1"},
        {"a device-1;a device-Unknown;a device-2;a device-3;a", "a, a device-[1-3], a device-Unknown"},
        {"n10;n9;n8;n12", "n[8-10,12]"},
        {"n008;n009;n010", "n[008-010]"},
        {"n1 device-2;n3 device-2;n2 device-2;n4 device-5", "n[1-3] device-2, n4 device-5"},
        {"world rank-3;world rank-4;world rank-5", "world rank-[3-5]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) names = list_of(cases[i][0]);
        g_autofree char *text = device_ranges(names);
        cr_expect_str_eq(text, cases[i][1]);
    }
}

Test(device_names, a_whole_cluster_is_one_range_that_counts_its_devices) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < 4096; i++)
        g_ptr_array_add(names, g_strdup_printf("worker-%d device-%d", i % 512, i / 512));
    g_ptr_array_add(names, g_strdup("x"));
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(unsigned));
    g_autoptr(GPtrArray) groups = device_name_groups(names, counts);
    cr_assert_eq(groups->len, 2);
    cr_expect_str_eq(groups->pdata[0], "worker-[0-511] device-[0-7]");
    cr_expect(g_array_index(counts, unsigned, 0) == 4096 && g_array_index(counts, unsigned, 1) == 1);
}
