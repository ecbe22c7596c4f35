// Three-way comparison of numbers.
#pragma once

// -1, 0 or 1, for comparison functions. Each argument is evaluated twice.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
