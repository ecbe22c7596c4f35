// Three-way comparison of numbers.
#pragma once

#include <stdint.h>

// -1, 0 or 1, for comparison functions. Each argument is evaluated twice.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
// The same for times, of which an unknown one (0) comes last.
#define ORDER_TIMES(a_us, b_us) ORDER((uint64_t)(a_us)-1, (uint64_t)(b_us)-1)
