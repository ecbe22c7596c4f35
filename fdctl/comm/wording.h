// Phrases that several findings share.
#pragma once

#include "fdctl/comm/profile.h"

// "rank 3" or "ranks 0-3, 7", from ascending ints. A long list is cut short.
char *ranks_phrase(const GArray *ranks);
// "rank 5 (node1 device 1)", as far as that is known.
char *rank_phrase(const Rank *rank);

typedef struct {
    char text[32];
} ShortText;
// "0.25 ms", "40.4 ms" or "4.30 s". Use it in place: duration_text(ms).text.
ShortText duration_text(double ms);
