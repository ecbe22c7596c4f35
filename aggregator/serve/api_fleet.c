// /api/v1/fleet
#include <stdlib.h>

#include "aggregator/live/fleet_figures.h"
#include "aggregator/report/fleet_csv.h"
#include "aggregator/serve/api.h"

#define USUAL_PERIOD_US (30 * US_PER_DAY)

typedef struct {
    Request *request;
    FiguresQuery query;
    Catalog *catalog;
    bool as_csv;
} FiguresRequest;

static void reply_csv(Request *request, const cJSON *figures) {
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        g_error("out of memory");
    fleet_csv_write(file, figures);
    fclose(file);
    request_reply(request, MHD_HTTP_OK, "text/csv; charset=utf-8", (Span){text, size});
    free(text);
}

static void answer(Store *snapshot, void *user) {
    const FiguresRequest *asked = user;
    g_autoptr(cJSON) figures = fleet_figures(snapshot, &asked->query);
    (asked->as_csv ? reply_csv : request_reply_json)(asked->request, figures);
}

static void on_answered(const GError *error, void *user) {
    g_autofree FiguresRequest *asked = user;
    catalog_unref(asked->catalog);
    api_finish_read(asked->request, error);
}

static void show_fleet(Request *request, const Api *api) {
    int64_t now_us = api->live->clock->real_us(), from_us = 0, until_us = now_us, limit;
    if (!request_takes(request, "since, until, format, limit") || !api_page_size(request, &limit) ||
        !request_moment(request, "since", now_us, &from_us) || !request_moment(request, "until", now_us, &until_us))
        return;
    until_us = MIN(until_us, now_us);
    from_us = from_us ?: MAX(until_us - USUAL_PERIOD_US, 1);
    g_autofree char *format = request_text(request, "format");
    bool as_csv = g_strcmp0(format, "csv") == 0;
    if (format && !as_csv && !g_str_equal(format, "json")) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "'format' takes json or csv");
    } else if (from_us >= until_us) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "the period must begin in the past, and before it ends");
    } else {
        Catalog *catalog = catalog_ref(api->live->verdicts.catalog);
        FiguresRequest asked = {request, {from_us, until_us, now_us, (unsigned)limit, catalog}, catalog, as_csv};
        request_defer(request);
        transactions_read(api->live->transactions,
                          (SnapshotWork){WORK_SCAN, answer, on_answered, g_memdup2(&asked, sizeof asked)});
    }
}

const Route api_fleet_routes[] = {
    {"GET", "/api/v1/fleet", ACCESS_READ, show_fleet},
    {0},
};
