#include "aggregator/diagnose/bandwidth/check.h"

#include <string.h>

#include "aggregator/diagnose/placeholders.h"

Check *check_new(const char *id, const char *title, const char *remedy) {
    Check *check = g_new(Check, 1);
    *check = (Check){
        .id = id,
        .title = title,
        .remedy = remedy,
        .pool = pool_new(),
        .problems = g_ptr_array_new(),
        .nodes = g_ptr_array_new_with_free_func(g_free),
        .unread = g_ptr_array_new_with_free_func(g_free),
        .listed = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return check;
}

static void check_free(Check *check) {
    pool_free(check->pool);
    g_hash_table_unref(check->listed);
    g_ptr_array_unref(check->problems);
    g_ptr_array_unref(check->nodes);
    g_ptr_array_unref(check->unread);
    g_free(check);
}

GPtrArray *check_array_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)check_free);
}

void check_fail(Check *check, const char *node, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(check->problems, (void *)phrase_v(check->pool, format, arguments));
    va_end(arguments);
    if (node && !g_hash_table_contains(check->listed, node)) {
        char *name = g_strdup(node);
        g_ptr_array_add(check->nodes, name);
        g_hash_table_add(check->listed, name);
    }
}

void check_fail_device(Check *check, const char *node, int device, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *problem = phrase_v(check->pool, format, arguments);
    va_end(arguments);
    if (!check->problems->len)
        check->remedy = placeholders_fill(check->pool, check->remedy, (AdviceSubject){node, device, .pid = -1});
    check_fail(check, node, "%s: %s", device < 0 ? node : pool_printf(check->pool, "%s device-%d", node, device),
               problem);
}

void check_unread(Check *check, const char *node) {
    if (!check->unread->len || strcmp(g_ptr_array_index(check->unread, check->unread->len - 1), node) != 0)
        g_ptr_array_add(check->unread, g_strdup(node));
}

void check_cannot_tell(Check *check, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    check->note = phrase_v(check->pool, format, arguments);
    va_end(arguments);
}

CheckStatus check_status(const Check *check) {
    if (check->problems->len)
        return CHECK_FAIL;
    return check->note || check->unread->len ? CHECK_UNKNOWN : CHECK_PASS;
}

const char *check_status_name(CheckStatus status) {
    static const char *const names[] = {[CHECK_PASS] = "pass", [CHECK_UNKNOWN] = "unknown", [CHECK_FAIL] = "fail"};
    return names[status];
}
