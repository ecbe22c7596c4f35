// The day on which the programs were built, as YYYY-MM-DD. The Makefile defines it.
#pragma once

extern const char build_date[];
