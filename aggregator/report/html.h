// The page: live from the aggregator, or saved as one file. The same scripts draw both from the JSON report.
#pragma once

#include "common/json.h"

// The document that fetches from the server it came from, and its content security policy.
char *html_live_page(void);
char *html_live_policy(void);

// Replaces `path` with a document that holds `reports`: an array with the job's report, its instances' reports, or
// both. It removes all but the first few hundred key logs of each fault from them.
bool html_save_reports(const char *path, cJSON *reports, GError **error);

#define HTML_REPORT_FLAG(path)                                                                                         \
    {                                                                                                                  \
        "html", 0, 0, G_OPTION_ARG_FILENAME, path, N_("Also write the report as one web page that needs no network"),  \
            "FILE"                                                                                                     \
    }
