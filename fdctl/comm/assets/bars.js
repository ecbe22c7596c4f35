// A stacked bar for each rank, with the two ratios as lines over them.

const PLOT = { left: 48, right: 36, top: 34, bottom: 26, height: 220 };

/** @type {{name: string, style: string, value: (row: Row) => number}[]} */
const BAR_PARTS = [
    { name: t("Transit"), style: "transit", value: row => row.transit },
    { name: t("Wait: synchronization"), style: "sync", value: row => row.sync },
    { name: t("Wait: after the first transfer"), style: "wait", value: row => row.wait - row.sync },
    { name: t("Idle"), style: "idle", value: idleTime },
];
const RATIO_LINES = [
    { name: t("Wait time ratio"), style: "wait-ratio", value: waitRatio },
    { name: t("Synchronization time ratio"), style: "sync-ratio", value: syncRatio },
];

/** @type {(share: number) => number} */
const plotY = share => PLOT.top + PLOT.height * (1 - share);

/**
 * @param {number} longestMs
 * @param {number} right Where the plot ends.
 */
function barAxes(longestMs, right) {
    return [
        svg("text", { x: 0, y: 11 }, [t("Time(ms)")]),
        svg("text", { x: right + PLOT.right, y: 11, "text-anchor": "end" }, [t("Ratio")]),
        svg("text", { x: PLOT.left - 14, y: plotY(0) + 18, "text-anchor": "end" }, ["Rank"]),
        ...[0, 0.25, 0.5, 0.75, 1].flatMap(share => [
            svg("line", { class: "grid", x1: PLOT.left, x2: right, y1: plotY(share), y2: plotY(share) }),
            svg("text", { x: PLOT.left - 6, y: plotY(share) + 4, "text-anchor": "end" },
                [String(Number((share * longestMs).toPrecision(3)))]),
            svg("text", { x: right + 6, y: plotY(share) + 4 }, [share.toFixed(2)]),
        ]),
    ];
}

/**
 * @param {Row} row
 * @param {number} x
 * @param {number} width
 * @param {number} longestMs
 */
function bar(row, x, width, longestMs) {
    let stacked = 0;
    return BAR_PARTS.map(part => {
        const share = quotient(Math.max(part.value(row), 0), longestMs);
        stacked += share;
        return svg("rect", { class: part.style, x, width, y: plotY(stacked), height: share * PLOT.height });
    });
}

/** @type {(x: number, y: number) => SVGElement} An arrow whose tip is at this point. */
const namedMark = (x, y) => svg("path", { class: "named", d: `M${x} ${y}l-6 -10h12z` });

/** @param {boolean} hasNamed */
function barLegend(hasNamed) {
    /** @type {(name: string, mark: SVGElement) => HTMLElement} */
    const key = (name, mark) => html("span", {}, [svg("svg", { width: 20, height: 12 }, [mark]), name]);
    return html("div", { class: "legend" }, [
        ...BAR_PARTS.map(part => key(part.name, svg("rect", { class: part.style, width: 20, height: 12 }))),
        ...RATIO_LINES.map(line => key(line.name, svg("path", { class: line.style, d: "M0 6H20" }))),
        hasNamed && key(t("named in the verdict"), namedMark(10, 11)),
    ]);
}

/**
 * @param {Row[]} rows
 * @param {(row: Row) => void} open
 */
function barChart(rows, open) {
    const longestMs = rows.reduce((most, row) => Math.max(most, row.elapse), 0);
    const right = chartWidth() - PLOT.right;
    const slot = (right - PLOT.left) / rows.length;
    const width = slot < 4 ? slot : Math.min(slot * 0.75, 80);
    const labelEvery = labelStride(rows.map(row => row.rank), slot);
    // The labels fall on the rank that the verdict names.
    const firstNamed = rows.findIndex(row => NAMED_RANKS.has(row.rank));
    const firstLabel = Math.max(firstNamed, 0) % labelEvery;
    /** @type {(index: number) => number} */
    const middle = index => PLOT.left + (index + 0.5) * slot;
    const hatch = svg("pattern", {
        id: "hatch", width: 7, height: 7, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)",
    }, [svg("rect", { class: "wait", width: 7, height: 7 }), svg("line", { y2: 7 })]);
    const chart = svg("svg", {
        id: "bars", class: "chart", viewBox: `0 0 ${right + PLOT.right} ${plotY(0) + PLOT.bottom}`, role: "img",
        "shape-rendering": slot < 4 && "crispEdges",
        "aria-label": t("Communication time of each rank. The table below has the same figures."),
    }, [
        hatch,
        ...barAxes(longestMs, right),
        ...rows.map((row, index) => svg("g", {}, [
            ...bar(row, middle(index) - width / 2, width, longestMs),
            NAMED_RANKS.has(row.rank) && namedMark(middle(index), PLOT.top - 3),
            index % labelEvery === firstLabel &&
                svg("text", { x: middle(index), y: plotY(0) + 18, "text-anchor": "middle" }, [String(row.rank)]),
            svg("rect", {
                class: "pick", x: middle(index) - slot / 2, y: PLOT.top, width: slot, height: PLOT.height,
                click: () => open(row),
            }, [svg("title", {}, [`Rank ${row.rank}: ${formatValue(row.elapse, 3)} ms`])]),
        ])),
        ...RATIO_LINES.map(line => svg("polyline", {
            class: line.style, points: rows.map((row, index) => `${middle(index)},${plotY(line.value(row))}`).join(" "),
        })),
    ]);
    return html("div", {}, [barLegend(firstNamed >= 0), chart]);
}
