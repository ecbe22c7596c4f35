// The fleet's record for a period: what failed, what it cost, and where.

const FLEET_REFRESH_MS = 60000;
const DEFAULT_PERIOD = "30d";

/** @type {Record<string, string>} */
const PERIODS = {
    "24h": t("24 hours"), "7d": t("%s days", 7), "30d": t("%s days", 30), "90d": t("%s days", 90), "365d": t("A year"),
};

/** @type {Record<string, string>} */
const BLAMES = { device: t("Device"), network: t("Network"), node: t("Node"), job: t("Job"), unknown: t("Unknown") };

/** @type {(name: string, value: string, note: string | false) => HTMLElement} */
const headline = (name, value, note) => html("div", {}, [
    html("dt", {}, [name]), html("dd", {}, [html("strong", {}, [value]), html("small", {}, [note])]),
]);

/** @type {(name: string, spread: Spread) => HTMLElement} */
const spreadHeadline = (name, { count, median, p90, max }) => (count
    ? headline(name, duration(1000 * median), dotted([
        t("median of %s", grouped(count)), t("90%% within %s", duration(1000 * p90)),
        t("longest %s", duration(1000 * max)),
    ]))
    : headline(name, amount(null), t("none was measured")));

/** @param {FleetRecord} fleet */
const headlineCard = fleet => card("figures", t("From %s to %s UTC", toMinutes(fleet.from), toMinutes(fleet.until)), [
    html("dl", { class: "headlines" }, [
        headline(t("Failures"), amount(fleet.failures), t("hardware: %s", amount(fleet.hardware_failures))),
        headline(t("Failures per 1,000 node-days"), amount(fleet.failures_per_1000_node_days),
            t("hardware: %s", amount(fleet.hardware_failures_per_1000_node_days))),
        headline(t("NPU-hours lost"), amount(fleet.npu_hours_lost), t("jobs used %s", amount(fleet.npu_hours))),
        headline(t("NPU-hours redone (estimate)"), amount(fleet.npu_hours_redone_estimate),
            t("if jobs save a checkpoint every hour")),
        headline(t("Jobs"), amount(fleet.jobs),
            dotted([t("attempts: %s", amount(fleet.attempts)), t("node-days: %s", amount(fleet.node_days))])),
        spreadHeadline(t("Time to detect"), fleet.time_to_detect_s),
        spreadHeadline(t("Time to restart"), fleet.time_to_restart_s),
        headline(t("Node-hours out of service"), amount(fleet.node_hours_out_of_service),
            t("in maintenance: %s", amount(fleet.node_hours_in_maintenance))),
    ]),
    downloads(fleet),
]);

/** @param {FleetRecord} fleet */
function trendCard({ periods, period_s: periodS }) {
    /** @param {FleetPeriod} period */
    const label = ({ start }) => (periodS * 1000 < DAY_MS ? toMinutes(start) : start.slice(0, 10));
    /** @param {FleetPeriod} period */
    const rate = ({ failures, node_days: days }) => (days ? 1000 * failures / days : null);
    /** @type {(values: (period: FleetPeriod) => number[]) => Chart["columns"]} */
    const columns = values => periods.map(period => ({ label: label(period), values: values(period) }));
    /** @type {(id: string, title: string, value: (period: FleetPeriod) => number | null) => HTMLElement} */
    const single = (id, title, value) => drawChart(id, { title, series: [], columns: columns(p => [value(p) || 0]) });
    const titles = [t("From (UTC)"), t("Failures"), t("Hardware"), t("Failures per 1,000 node-days"),
        t("NPU-hours lost"), t("Node-hours out of service")];
    return periods.length > 0 && card("trend", t("Over time"), [
        html("div", { class: "pair" }, [
            drawChart("chart-failures", {
                title: t("Failures"), series: [t("Hardware"), t("Other")], whole: true,
                columns: columns(({ failures, hardware_failures: hardware }) => [hardware, failures - hardware]),
            }),
            single("chart-lost", t("NPU-hours lost"), period => period.npu_hours_lost),
            single("chart-rate", t("Failures per 1,000 node-days"), rate),
            single("chart-out", t("Node-hours out of service"), period => period.node_hours_out_of_service),
        ]),
        aside(t("Each column covers %s. Times are UTC.", periodS * 1000 < DAY_MS
            ? counted(periodS / 3600, N_("%s hour"), N_("%s hours"))
            : counted(periodS * 1000 / DAY_MS, N_("%s day"), N_("%s days")))),
        fold("trend-table", [t("As a table")], () => [table(titles, periods.map(period => [label(period), ...[
            period.failures, period.hardware_failures, rate(period), period.npu_hours_lost,
            period.node_hours_out_of_service,
        ].map(amount)]))]),
    ]);
}

/**
 * @param {string} id
 * @param {[string, string]} titles Of the card, and of its first column.
 * @param {Tally[]} tallies
 * @param {(tally: Tally) => Child} nameOf
 */
function tallyCard(id, [title, subject], tallies, nameOf) {
    const mostFailures = Math.max(...tallies.map(tally => tally.failures));
    const mostLost = Math.max(...tallies.map(tally => tally.npu_hours_lost));
    const goesOut = tallies.some(tally => tally.hours_out_of_service !== null);
    const titles = [subject, t("Failures"), t("NPU-hours lost"), t("NPU-hours redone (estimate)"),
        ...(goesOut ? [t("Hours out of service")] : [])];
    /** @param {Tally} tally */
    const row = tally => [
        nameOf(tally), drawBar(tally.failures, mostFailures), drawBar(tally.npu_hours_lost, mostLost),
        amount(tally.npu_hours_redone_estimate), ...(goesOut ? [amount(tally.hours_out_of_service)] : []),
    ];
    return tallies.length > 0 && card(id, title, [
        longList(`${id}-more`, tallies, 10, shown =>
            [html("div", { class: "tallies" }, [table(titles, shown.map(row))])]),
        goesOut && aside(t("Faults outside jobs count here too.")),
    ]);
}

/** @param {Tally} tally One without a title is named by a finding's `reason`. */
const causeName = ({ name, title }) => (name === "marked-wrong" ? t("marked wrong")
    : html("span", {}, [title, " ", html("code", {}, [name])]));

/** @param {FleetRecord} fleet */
function downloads({ from, until }) {
    const complaint = html("span", { role: "alert" });
    /** @type {(ending: string, format: string | null) => HTMLElement} */
    const button = (ending, format) => html("button", {
        id: `download-${ending}`,
        click: () => apiDownload(["fleet"], { since: from, until, format },
            `faultd-fleet-${from.slice(0, 10)}-${until.slice(0, 10)}.${ending}`)
            .then(() => show(complaint, []), error => show(complaint, [
                badge("bad", t("The download failed")), " ", error.status > 0 && error.message,
            ])),
    }, [t("Download %s", ending.toUpperCase())]);
    return html("div", { class: "controls" }, [button("csv", "csv"), button("json", null), complaint]);
}

/** @type {(fleet: FleetRecord, period: Query) => Child[]} */
function fleetCards(fleet, period) {
    const awayHours = fleet.node_hours_out_of_service + fleet.node_hours_in_maintenance;
    if (!fleet.attempts && !fleet.failures && !awayHours && !fleet.worst_nodes.length) {
        return [card("figures", t("From %s to %s UTC", toMinutes(fleet.from), toMinutes(fleet.until)),
            [aside(t("Nothing is on record for this period."))])];
    }
    /** @param {Tally} tally */
    const userLink = ({ name }) => html("a", { href: viewUrl(["jobs"], { user: name, failed: 1, ...period }) }, [name]);
    return [
        headlineCard(fleet),
        trendCard(fleet),
        tallyCard("by-blame", [t("By blame"), t("Blame")], fleet.by_blame, ({ name }) => BLAMES[name] || name),
        tallyCard("by-cause", [t("By cause"), t("Cause")], fleet.by_cause, causeName),
        tallyCard("worst-devices", [t("Worst devices"), t("Device")], fleet.worst_devices, placeLink),
        tallyCard("worst-nodes", [t("Worst nodes"), t("Node")], fleet.worst_nodes, placeLink),
        tallyCard("worst-users", [t("Users with the most failures"), t("User")], fleet.worst_users, userLink),
    ];
}

/** @param {URLSearchParams} parameters */
function fleetView(parameters) {
    const until = parameters.get("until"), since = parameters.get("since") || (until ? null : DEFAULT_PERIOD);
    const period = { since, until }, days = dayFields(parameters);
    return [
        html("h1", {}, [t("Fleet")]),
        html("nav", { class: "tabs", "aria-label": t("Period") }, Object.entries(PERIODS).map(([span, words]) =>
            html("a", { href: viewUrl(["fleet"], { since: span }), "aria-current": span === since && !until && "page" },
                [words]))),
        viewForm("period", days.fields, () => viewUrl(["fleet"], days.query())),
        watch(() => apiGet(["fleet"], period), fleet => fleetCards(fleet, period), FLEET_REFRESH_MS),
    ];
}
