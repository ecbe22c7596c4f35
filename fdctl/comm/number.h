// Numbers as the output files spell them. Millions are written, which printf is too slow for.
#pragma once

#include <stdint.h>

typedef struct {
    char text[48];
} NumberText;

// With up to nine decimals and at least one: 0.0, 8.388608.
NumberText format_number(double value);
// Nanoseconds as microseconds, exactly.
NumberText format_us(int64_t ns);
