// The fleet's figures as one table for a spreadsheet.
#pragma once

#include <stdio.h>

#include "common/json.h"

// `figures` is the JSON of /api/v1/fleet. Each row is `section,name,figure,value`.
void fleet_csv_write(FILE *file, const cJSON *figures);
