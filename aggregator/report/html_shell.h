// One HTML file that needs no network: style, scripts and data are all inside it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/embed.h"

typedef struct {
    const char *title; // any text
    // The page's own files, by name, ending with NULL: style sheets (*.css) and scripts, which run in this order and
    // share one global scope. style.css and dom.js of aggregator/report/assets always come first.
    const EmbeddedFile *assets;
    const char *const *files;
    const char *data_json; // what pageData() gives the scripts; NULL for none
    bool fetches;          // the scripts may call the server that the page came from
    int64_t saved_us;      // if not 0, the time in UTC that <main> has as "data-saved"
} HtmlPage;

// The document. Its body is an empty <main id="page"> for the scripts to fill, and it carries its own policy.
char *html_shell_render(const HtmlPage *page);

// The content security policy: nothing loads or runs but the page's own style and script, named by their hashes.
char *html_shell_policy(const HtmlPage *page);
