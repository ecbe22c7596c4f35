// Writes untrusted text into a CSV file.
#pragma once

#include <stdio.h>

// Quoted where it needs to be. Text that a spreadsheet would take for a formula gets an apostrophe in front.
void csv_cell_write(FILE *file, const char *text);
