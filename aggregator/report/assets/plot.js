// A measurement over time, as columns.

const PLOT = { height: 110, top: 8, bottom: 134 };

/**
 * @typedef {object} Plot
 * @property {string} title
 * @property {{startMs: number, endMs: number, value: number, flagged: boolean}[]} steps In order; at least one.
 * @property {(value: number) => string} format
 * @property {string} flagLegend Says what sets the flagged steps apart.
 * @property {number} [limit] Drawn as a line.
 */

/** @param {number} ms */
const clockLabel = ms => toSeconds(new Date(ms).toISOString()).slice(5);

/**
 * Widths are percentages, so that it fits any window while its text keeps its size.
 * @param {Plot} plot
 */
function drawPlot({ title, steps, format, flagLegend, limit = 0 }) {
    const startMs = steps[0].startMs, endMs = steps[steps.length - 1].endMs, spanMs = Math.max(endMs - startMs, 1);
    const highest = Math.max(...steps.map(step => step.value));
    const ticks = axisTicks(Math.max(highest, limit * 1.25) || 1), floor = PLOT.top + PLOT.height;
    /** @param {number} value */
    const y = value => floor - Math.max(PLOT.height * value / ticks[ticks.length - 1], 1);
    const columns = steps.flatMap(step => {
        const x = `${Math.min(100 * (step.startMs - startMs) / spanMs, 99.5)}%`;
        const width = `${Math.max(100 * (step.endMs - step.startMs) / spanMs, 0.5)}%`;
        return [
            svg("rect", { x, width, y: y(step.value), height: floor - y(step.value), class: step.flagged && "flagged" },
                [svg("title", {}, [t("%s: %s", clockLabel(step.startMs), format(step.value))])]),
            step.flagged && svg("rect", { x, width, y: floor + 2, height: 3, class: "underline" }),
        ];
    });
    const caption = t("%s, from %s to %s", title, format(Math.min(...steps.map(step => step.value))), format(highest));
    const labelY = PLOT.bottom + 2, height = labelY + 4, axis = drawAxis(ticks, y, format, height);
    return html("figure", { class: "plot" }, [
        html("figcaption", { class: "muted" }, [dotted([
            caption,
            limit > 0 && t("dashed: the limit of %s", format(limit)),
            steps.some(step => step.flagged) && flagLegend,
        ])]),
        axis.labels,
        svg("svg", { width: "100%", height, role: "img", "aria-label": caption }, [
            ...axis.lines,
            ...columns,
            limit > 0 && svg("line", { class: "limit", x1: 0, x2: "100%", y1: y(limit), y2: y(limit) }),
            svg("text", { x: 0, y: labelY }, [clockLabel(startMs)]),
            svg("text", { x: "100%", y: labelY, "text-anchor": "end" }, [clockLabel(endMs)]),
        ]),
    ]);
}
