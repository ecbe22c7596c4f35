// The URL of each view, and links to them.

/** The reports of a saved file; null on the aggregator's own page. */
const SAVED_REPORTS = /** @type {JobReport[] | null} */ (pageData());
/** When the file was saved. */
const SAVED_TIME = pageRoot().dataset.saved || "";

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * Segments and parameters, percent-encoded. Parameters with no value are left out.
 * @param {(string | number)[]} segments
 * @param {Query} [query]
 */
function encodePath(segments, query = {}) {
    const pairs = Object.entries(query).filter(([, value]) => value || value === 0)
        .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
    return segments.map(encodeURIComponent).join("/") + (pairs.length ? `?${pairs.join("&")}` : "");
}

/** @type {(segments: (string | number)[], query?: Query) => string} */
const viewUrl = (segments, query) => `#/${encodePath(segments, query)}`;

/** The segments and parameters of the current URL. One that cannot be decoded names no view. */
function currentRoute() {
    const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
    const parameters = new URLSearchParams(query.join("?"));
    try {
        return { segments: path.split("/").map(decodeURIComponent), parameters };
    } catch {
        return { segments: [path], parameters };
    }
}

/** @type {(id: string, attempt?: number | null) => HTMLElement} To its latest attempt, unless one is named. */
const jobLink = (id, attempt) => html("a", { href: viewUrl(["job", id], { attempt }) }, [id]);

/** @type {(node: string, device: number | null) => string} */
const placeUrl = (node, device) => viewUrl(device === null ? ["node", node] : ["device", node, device]);

/** @param {Place} place */
function placeLink({ name, node, device }) {
    return SAVED_REPORTS || !node ? html("span", {}, [name]) : html("a", { href: placeUrl(node, device) }, [name]);
}

/** @param {string} name */
const nodeLink = name => placeLink({ name, node: name, device: null });

/**
 * A report names devices as "NODE device-N". Any other name is a node's only if it is among `nodes`.
 * @param {string} name
 * @param {Set<string>} [nodes]
 * @returns {Place}
 */
function placeNamed(name, nodes) {
    const match = /^(.+) device-(\d+|Unknown)$/.exec(name);
    if (!match) return { name, node: nodes && nodes.has(name) ? name : null, device: null };
    return { name, node: match[1], device: match[2] === "Unknown" ? null : Number(match[2]) };
}
