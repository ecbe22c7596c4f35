// Events as short text, so that a test states all that it expects in one string.
#pragma once

#include "common/event.h"

// "down 2; fault 2 CODE; cleared 2 CODE; tls 2=1; ..." Free it with g_free.
char *told(const GPtrArray *events);

#define expect_told(events, expected)                                                                                  \
    do {                                                                                                               \
        g_autofree char *text_ = told(events);                                                                         \
        cr_expect_str_eq(text_, expected, "got: %s", text_);                                                           \
    } while (0)
