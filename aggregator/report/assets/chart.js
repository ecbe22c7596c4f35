// Amounts for each period as stacked columns with axes, and shares as bars.

const CHART = { top: 8, floor: 148, height: 172, mostLabels: 4 };

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string[]} series The names of two, the lower first; empty if there is only one.
 * @property {{label: string, values: number[]}[]} columns At least one.
 * @property {boolean} [whole] Whether the values are counts.
 */

/** @param {number[]} values */
const sumOf = values => values.reduce((sum, value) => sum + value, 0);

/**
 * Widths are percentages, as in `drawPlot`.
 * @param {string} id
 * @param {Chart} chart
 */
function drawChart(id, { title, series, columns, whole = false }) {
    const highest = Math.max(...columns.map(column => sumOf(column.values)));
    const ticks = axisTicks(Math.max(highest, 1), whole);
    const slot = 100 / columns.length, labelEvery = Math.ceil(columns.length / CHART.mostLabels);
    /** @param {number} value */
    const y = value => CHART.floor - (CHART.floor - CHART.top) * value / ticks[ticks.length - 1];
    const axis = drawAxis(ticks, y, amount, CHART.height);
    const stacks = columns.map(({ label, values }, index) => svg("g", {}, [
        svg("title", {}, [t("%s: %s", label, dotted(values.map((value, layer) =>
            [series[layer], amount(value)].join(" ").trim())))]),
        svg("rect", { class: "slot", x: `${index * slot}%`, width: `${slot}%`, y: 0, height: CHART.floor }),
        ...values.map((value, layer) => {
            const base = y(sumOf(values.slice(0, layer))), height = Math.max(CHART.floor - y(value), 1);
            return value > 0 && svg("rect", {
                class: series.length ? `series-${layer + 2}` : "series-1",
                x: `${(index + 0.1) * slot}%`, width: `${0.8 * slot}%`, y: base - height, height,
            });
        }),
    ]));
    // A label starts at its column's left edge, so the last one needs room to its right.
    const labels = columns.flatMap(({ label }, index) => (index % labelEvery || index * slot > 80 ? [] : [
        svg("line", { x1: `${index * slot}%`, x2: `${index * slot}%`, y1: CHART.floor, y2: CHART.floor + 6 }),
        svg("text", { x: `${index * slot}%`, y: CHART.height - 5 }, [label.slice(-"12-31 23:00".length)]),
    ]));
    return html("figure", { id, class: "chart" }, [
        html("figcaption", {}, [html("strong", {}, [title]), ...series.map((name, layer) =>
            html("small", {}, [html("span", { class: `swatch series-${layer + 2}` }), name]))]),
        axis.labels,
        svg("svg", {
            width: "100%", height: CHART.height, role: "img", "aria-label": t("%s, at most %s", title, amount(highest)),
        }, [...axis.lines, ...stacks, ...labels]),
    ]);
}

/** @type {(value: number, highest: number) => HTMLElement} The number, and a bar that is full at `highest`. */
const drawBar = (value, highest) => html("div", { class: "bar" }, [
    html("span", {}, [amount(value)]),
    svg("svg", { width: "100%", height: 10, "aria-hidden": true },
        [svg("rect", { class: "series-1", width: `${100 * value / (highest || 1)}%`, height: 10 })]),
]);
