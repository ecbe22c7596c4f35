// Events as short text, so that a test states all that it expects in one string.
#pragma once

#include "common/event.h"

// "down 2; fault 2 CODE; cleared 2 CODE; tls 2=1; ..." Free it with g_free.
char *summarise(const GPtrArray *events);

#define expect_events(events, expected)                                                                                \
    do {                                                                                                               \
        g_autofree char *text_ = summarise(events);                                                                    \
        cr_expect_str_eq(text_, expected, "got: %s", text_);                                                           \
    } while (0)
