// The web page. It holds no data, so anyone may load it; its scripts then call the API with the read token.
#include "aggregator/report/html.h"
#include "aggregator/serve/api.h"

static void show_page(Request *request, G_GNUC_UNUSED void *user) {
    g_autofree char *html = html_live_page(), *policy = html_live_policy();
    request_reply_html(request, html, policy);
}

const Route page_routes[] = {
    {"GET", "/", ACCESS_PUBLIC, show_page},
    {0},
};
