// The times of each rank, and the drill-down to one rank's bandwidths and operators.

/** @type {Column<Row>[]} */
const TIME_COLUMNS = [
    { title: t("Elapse Time(ms)"), value: row => row.elapse, decimals: 3 },
    { title: t("Transit Time(ms)"), value: row => row.transit, decimals: 3 },
    { title: t("Synchronization Time(ms)"), value: row => row.sync, decimals: 3 },
    { title: t("Wait Time(ms)"), value: row => row.wait, decimals: 3 },
    { title: t("Idle Time(ms)"), value: idleTime, decimals: 3 },
    { title: t("Synchronization Time Ratio"), value: syncRatio, decimals: 4 },
    { title: t("Wait Time Ratio"), value: waitRatio, decimals: 4 },
];

const durationChoice = { rank: /** @type {number | undefined} The one whose details are open. */ (undefined) };

/** @param {Row} row */
function bandwidthTables(row) {
    if (!row.flows.length) return [html("p", { class: "muted" }, [t("No traffic is known.")])];
    const sizes = row.flows.flatMap(flow => flow.sizes.map(packets => ({ link: flow.link, packets })));
    /** @type {Column<Flow>[]} */
    const columns = [...CARRIED_COLUMNS, { title: t("Advice"), value: flow => flow.advice }];
    return [
        dataTable("flows", columns, row.flows),
        html("h3", {}, [t("Rank %s: packet sizes", row.rank)]),
        dataTable("packets", [
            { title: t("Transport Type"), value: size => size.link },
            { title: t("Packet Size(MB)"), value: size => size.packets[0], decimals: 6 },
            { title: t("Packet Number"), value: size => size.packets[1], decimals: 0 },
            { title: t("Transit Time(ms)"), value: size => size.packets[2], decimals: 3 },
        ], sizes),
    ];
}

/**
 * @param {number} rank
 * @param {Step} step
 * @param {View[]} operators
 * @param {(view: View) => void} openOperator
 */
function operatorTable(rank, step, operators, openOperator) {
    const rows = operators.flatMap(view =>
        view.rows.filter(packed => packed[0] === rank).map(packed => ({ ...unpackRow(packed), view })));
    /** @type {Column<Row & {view: View}>[]} */
    const columns = [
        { title: t("Operator Name"), value: row => operatorLabel(row.view, step), open: row => openOperator(row.view) },
        ...TIME_COLUMNS,
    ];
    rows.sort((a, b) => b.elapse - a.elapse);
    return dataTable("operators", columns, rows, row => NAMED_OPERATORS.has(String(row.view.id)));
}

/**
 * @param {View[]} views What is shown, added up.
 * @param {Step} step
 * @param {View[]} operators What a rank can be taken apart into.
 * @param {(view: View) => void} openOperator
 */
function durationCard(views, step, operators, openOperator) {
    const rows = rowsOf(views);
    const hosts = new Map(capture.ranks.map(rank => [rank.id, rank.host]));
    const details = html("div", { id: "rank-details", tabindex: -1 });

    /** @param {Row} row */
    function showRank(row) {
        show(details, [
            html("h3", {}, [t("Rank %s: bandwidth", row.rank)]),
            ...bandwidthTables(row),
            html("h3", {}, [t("Rank %s: operators", row.rank)]),
            operatorTable(row.rank, step, operators, openOperator),
        ]);
    }

    /** @param {Row} row */
    function openRank(row) {
        durationChoice.rank = row.rank;
        showRank(row);
        details.focus();
    }

    const opened = rows.find(row => row.rank === durationChoice.rank);
    if (opened) showRank(opened);

    /** @type {Column<Row>[]} */
    const columns = [
        { title: t("Rank ID"), value: row => row.rank, open: openRank },
        { title: t("Host"), value: row => hosts.get(row.rank) || "" },
        ...TIME_COLUMNS,
    ];
    return html("section", { id: "durations", class: "card" }, [
        html("h2", {}, [t("Communication duration")]),
        adviceList(views, view => [view.time_advice]),
        barChart(rows, openRank),
        html("p", { class: "muted" }, [t("Choose a rank for its bandwidths, packet sizes and operators.")]),
        dataTable("ranks", columns, rows, row => NAMED_RANKS.has(row.rank)),
        details,
    ]);
}
