#include "fdctl/comm/number.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

static NumberText format_fixed(bool negative, uint64_t whole, uint32_t fraction, int decimals) {
    for (; decimals > 1 && fraction % 10 == 0; decimals--)
        fraction /= 10;
    char digits[sizeof(NumberText)], *end = digits + sizeof digits, *at = end;
    *--at = '\0';
    for (; decimals--; fraction /= 10)
        *--at = '0' + fraction % 10;
    *--at = '.';
    do
        *--at = '0' + whole % 10;
    while (whole /= 10);
    if (negative)
        *--at = '-';
    NumberText number;
    memcpy(number.text, at, end - at);
    return number;
}

NumberText format_number(double value) {
    enum { BILLION = 1000000000 };
    double size = isfinite(value) ? fmin(fabs(value), 1e18) : 0;
    uint64_t whole = (uint64_t)size, billionths = (uint64_t)lrint((size - whole) * BILLION);
    return format_fixed(value < 0 && (whole || billionths), whole + billionths / BILLION, billionths % BILLION, 9);
}

NumberText format_us(int64_t ns) {
    uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
    return format_fixed(ns < 0, size / 1000, size % 1000, 3);
}
