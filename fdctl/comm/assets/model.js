// The data that fdctl builds into the page, and the sums that the page makes of it.

/** @typedef {[sizeMb: number, count: number, timeMs: number]} Packets */
/**
 * @typedef {[link: string, sizeMb: number, timeMs: number, large: number, advice: number, sizes: Packets[]]} PackedFlow
 *     Its advice is a place in Capture.flow_advice, or -1.
 * @typedef {[rank: number, elapse: number, transit: number, wait: number, sync: number, flows: PackedFlow[]]} PackedRow
 * @typedef {[src: number, dst: number, link: string, sizeMb: number, timeMs: number, large: number, group: string]}
 *     PackedEdge With a group, the ends are positions within it.
 */
/**
 * One operator, or all of a step.
 * @typedef {object} View
 * @property {string} [id]
 * @property {string} [name]
 * @property {string} [step]
 * @property {string} [group]
 * @property {PackedRow[]} rows
 * @property {PackedEdge[]} edges
 * @property {string} time_advice
 * @property {string[]} link_advice
 */
/**
 * @typedef {{name: string, total: View, operators: View[], operator_count: number}} Step
 * @typedef {{src: number, dst: number, type: string, within_group?: string}} NamedLink
 * @typedef {{text: string, cost_ms: number, action: string, ranks: number[], related_ranks: number[],
 *     links: NamedLink[], step?: string, operator?: string, group?: string, group_rank?: number}} Finding
 * @typedef {{name: string, status: "clear" | "found" | "unknown", text: string, action?: string}} Check
 * @typedef {{verdict: string, summary: string, findings: Finding[], checks: Check[],
 *     reference_gb_per_s: Record<string, number>}} Result
 * @typedef {{id: number, host: string, critical: string[]}} Rank
 * @typedef {{result: Result, notes: string[], ranks: Rank[], steps: Step[], total?: View, path_rank: number,
 *     flow_advice: string[]}} Capture It has a total if it has several steps. The rank is -1 unless one was asked for.
 */
/**
 * @typedef {{link: string, sizeMb: number, timeMs: number, large: number}} Carried
 * @typedef {Carried & {advice: string, sizes: Packets[]}} Flow
 * @typedef {Carried & {src: number, dst: number, group: string}} Edge
 * @typedef {{rank: number, elapse: number, transit: number, wait: number, sync: number, flows: Flow[]}} Row
 */

const capture = /** @type {Capture} */ (pageData());
/** @type {Step[]} What the step picker offers. The first covers the whole capture. */
const STEPS = !capture.total ? capture.steps : [{
    name: t("All steps"),
    total: capture.total,
    operators: capture.steps.flatMap(step => step.operators),
    operator_count: capture.steps.reduce((sum, step) => sum + step.operator_count, 0),
}, ...capture.steps];

/** @type {(a: number, b: number) => number} */
const quotient = (a, b) => (b ? a / b : 0);
/** @type {(row: Row) => number} */
const idleTime = row => row.elapse - row.transit - row.wait;
/** @type {(row: Row) => number} */
const waitRatio = row => quotient(row.wait, row.wait + row.transit);
/** @type {(row: Row) => number} */
const syncRatio = row => quotient(row.sync, row.sync + row.transit);
/** @type {(carried: Carried) => number} */
const bandwidth = carried => quotient(carried.sizeMb, carried.timeMs);
/** @type {(carried: Carried) => number} NaN where there is no reference. */
const utilization = carried => bandwidth(carried) / capture.result.reference_gb_per_s[carried.link];
/** @type {(edge: Omit<Edge, "sizeMb" | "timeMs" | "large">) => string} */
const edgeKey = edge => [edge.src, edge.dst, edge.link, edge.group].join();

/**
 * Folds the items that have the same key into the first of them.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string | number} keyOf
 * @param {(sum: T, item: T) => T} add
 */
function foldBy(items, keyOf, add) {
    /** @type {Map<string | number, T>} */
    const sums = new Map();
    for (const item of items) {
        const sum = sums.get(keyOf(item));
        sums.set(keyOf(item), sum ? add(sum, item) : item);
    }
    return [...sums.values()];
}

/**
 * @param {Flow} a
 * @param {Flow} b
 * @returns {Flow}
 */
function addFlows(a, b) {
    /** @type {(flow: Flow) => number} */
    const count = flow => flow.sizes.reduce((sum, packets) => sum + packets[1], 0);
    return {
        link: a.link,
        sizeMb: a.sizeMb + b.sizeMb,
        timeMs: a.timeMs + b.timeMs,
        large: quotient(a.large * count(a) + b.large * count(b), count(a) + count(b)),
        advice: a.advice === b.advice ? a.advice : t("differs between the operators"),
        sizes: foldBy([...a.sizes, ...b.sizes], packets => packets[0], (x, y) => [x[0], x[1] + y[1], x[2] + y[2]]),
    };
}

/**
 * @param {PackedRow} packed
 * @returns {Row}
 */
function unpackRow([rank, elapse, transit, wait, sync, packedFlows]) {
    const flows = packedFlows.map(([link, sizeMb, timeMs, large, advice, sizes]) =>
        ({ link, sizeMb, timeMs, large, advice: capture.flow_advice[advice] || "", sizes }));
    return { rank, elapse, transit, wait, sync, flows };
}

/**
 * Each rank's sum over some views.
 * @param {View[]} views
 */
function rowsOf(views) {
    return foldBy(views.flatMap(view => view.rows.map(unpackRow)), row => row.rank, (a, b) => ({
        rank: a.rank,
        elapse: a.elapse + b.elapse,
        transit: a.transit + b.transit,
        wait: a.wait + b.wait,
        sync: a.sync + b.sync,
        flows: foldBy([...a.flows, ...b.flows], flow => flow.link, addFlows),
    })).sort((a, b) => a.rank - b.rank);
}

/**
 * Each link's sum over some views.
 * @param {View[]} views
 * @returns {Edge[]}
 */
function edgesOf(views) {
    const edges = views.flatMap(view => view.edges.map(([src, dst, link, sizeMb, timeMs, large, group]) =>
        ({ src, dst, link, sizeMb, timeMs, large, group })));
    return foldBy(edges, edgeKey, (a, b) => ({
        ...a,
        sizeMb: a.sizeMb + b.sizeMb,
        timeMs: a.timeMs + b.timeMs,
        large: quotient(a.large * a.sizeMb + b.large * b.sizeMb, a.sizeMb + b.sizeMb),
    }));
}
