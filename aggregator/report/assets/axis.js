// The scale at the left of a plot or a chart.

const MOST_TICKS = 4;

/**
 * Round values, from 0 to one that is not below `top`.
 * @param {number} top Above 0.
 * @param {boolean} [whole] Whether the values are counts.
 */
function axisTicks(top, whole = false) {
    const least = Math.max(top / MOST_TICKS, whole ? 1 : 0), unit = 10 ** Math.floor(Math.log10(least));
    const step = unit * ([1, 2, 5].find(factor => factor * unit >= least) || 10);
    return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => index * step);
}

/**
 * The labels, which go beside the picture, and the lines, which go into it.
 * @param {number[]} ticks
 * @param {(value: number) => number} y
 * @param {(value: number) => string} format
 * @param {number} height Of the picture.
 */
const drawAxis = (ticks, y, format, height) => ({
    labels: svg("svg", { class: "axis", width: "100%", height, "aria-hidden": true }, ticks.map(tick =>
        svg("text", { x: "100%", y: y(tick) + 4, "text-anchor": "end" }, [format(tick)]))),
    lines: ticks.map(tick => svg("line", { x1: 0, x2: "100%", y1: y(tick), y2: y(tick) })),
});
