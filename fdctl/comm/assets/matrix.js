// The communication matrix: its pickers, the heat map, the advice and the list of links.

const ZOOMED_RANKS = 32;
const matrixChoice = { measure: 0, sources: 0 };

/** @param {Edge} edge */
function edgeLabel(edge) {
    return `${edge.src} \u2192 ${edge.dst}${edge.group ? " *" : ""}`;
}

/** @param {Edge} edge */
function describeEdge(edge) {
    const figures = CARRIED_COLUMNS.map(({ title, value, decimals }) =>
        `${title} ${formatValue(value(edge), decimals || 0)}`);
    return `${edgeLabel(edge)}: ${figures.join(", ")}`;
}

/** @param {number[]} ranks */
function distinctRanks(ranks) {
    return [...new Set(ranks)].sort((a, b) => a - b);
}

/**
 * All ranks, and then blocks of them that are small enough to read cell by cell.
 * @param {number[]} ranks
 */
function zoomChoices(ranks) {
    const blocks = [ranks];
    for (let first = 0; ranks.length > ZOOMED_RANKS && first < ranks.length; first += ZOOMED_RANKS) {
        blocks.push(ranks.slice(first, first + ZOOMED_RANKS));
    }
    return blocks;
}

/** @param {Edge[]} edges */
function linkTable(edges) {
    const wires = edges.filter(edge => edge.link !== "LOCAL").sort((a, b) => bandwidth(a) - bandwidth(b));
    /** @type {Column<Edge>[]} */
    const columns = [{ title: t("Link"), value: edgeLabel }, ...CARRIED_COLUMNS];
    const groups = [...new Set(wires.map(edge => edge.group))].filter(Boolean);
    return html("div", {}, [
        html("h3", {}, [t("Links, slowest first")]),
        dataTable("links", columns, wires),
        groups.length > 0 && html("p", { class: "muted" }, [
            t("* Positions within a group (%s) whose global ranks are not all known; not in the map.",
                groups.join(", "))]),
    ]);
}

/**
 * @param {View[]} views
 * @param {HTMLElement} card
 */
function showMatrix(views, card) {
    const edges = edgesOf(views);
    const mapped = edges.filter(edge => !edge.group).sort((a, b) => a.src - b.src || a.dst - b.dst);
    const title = html("h2", {}, [t("Communication matrix")]);
    if (!edges.length) {
        show(card, [title, html("p", {}, [t("No links are known. They need a capture at Level1 or higher."), " ",
            t("Most single operators also need a timeline database or trace_view.json.")])]);
        return;
    }
    const blocks = zoomChoices(distinctRanks(mapped.flatMap(edge => [edge.src, edge.dst])));
    const zoom = blocks[matrixChoice.sources] ? matrixChoice.sources : 0;
    const sources = new Set(blocks[zoom]);
    const destinations = distinctRanks([...sources, ...mapped.filter(edge => sources.has(edge.src)).map(e => e.dst)]);
    const reading = html("p", { id: "reading", class: "muted", "aria-live": "polite" },
        [t("Point at a cell, or use the arrow keys in the map.")]);
    /** @type {(change: Partial<typeof matrixChoice>) => void} */
    const pick = change => {
        Object.assign(matrixChoice, change);
        showMatrix(views, card);
    };
    const blockNames = blocks.map((block, index) =>
        (index ? t("%s to %s", block[0], block[block.length - 1]) : t("All")));
    show(card, [
        title,
        html("div", { class: "controls" }, [
            field(t("Matrix type"), picker("measure", CARRIED_COLUMNS.map(column => column.title),
                matrixChoice.measure, measure => pick({ measure }))),
            blocks.length > 1 &&
                field(t("Source ranks"), picker("zoom", blockNames, zoom, at => pick({ sources: at }))),
        ]),
        html("div", { class: "beside" }, [
            heatMap(mapped, blocks[zoom], destinations, CARRIED_COLUMNS[matrixChoice.measure],
                edge => reading.replaceChildren(describeEdge(edge))),
            html("div", {}, [adviceList(views, view => view.link_advice), reading]),
        ]),
        linkTable(edges.filter(edge => !zoom || sources.has(edge.src))),
    ]);
}
