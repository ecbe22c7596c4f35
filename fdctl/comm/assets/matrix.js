// The communication matrix: its pickers, the heat map, the advice and the list of links.

const ZOOMED_RANKS = 32;
/** @type {{measure: number, findings: Finding[], group?: string, sources?: number}} What is unset follows findings. */
const matrixChoice = { measure: 0, findings: [] };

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

/**
 * The block that has all these ranks, or else 0 for all ranks.
 * @param {number[][]} blocks
 * @param {number[]} ranks
 */
function zoomOn(blocks, ranks) {
    const holdsAll = blocks.map(block => ranks.length > 0 && ranks.every(rank => block.includes(rank)));
    return Math.max(holdsAll.lastIndexOf(true), 0);
}

/** @param {Edge[]} edges */
function linkTable(edges) {
    const wires = edges.filter(edge => edge.link !== "LOCAL").sort((a, b) => bandwidth(a) - bandwidth(b));
    /** @type {Column<Edge>[]} */
    const columns = [{ title: t("Link"), value: edgeLabel }, ...CARRIED_COLUMNS];
    const groups = [...new Set(wires.map(edge => edge.group))].filter(Boolean);
    return html("div", {}, [
        html("h3", {}, [
            wires.some(isNamedEdge) ? t("Links: the verdict's, then the slowest") : t("Links, slowest first")]),
        dataTable("links", columns, wires, isNamedEdge),
        groups.length > 0 && html("p", { class: "muted" }, [
            t("* Positions within a group (%s) whose global ranks are not all known. Each group has a map of its own.",
                groups.join(", "))]),
    ]);
}

/** @param {Edge[]} drawn */
function undrawnNote(drawn) {
    const undrawn = NAMED_LINKS.size - drawn.filter(isNamedEdge).length;
    return undrawn > 0 && html("p", { id: "undrawn", class: "muted" }, [
        t("Links of the verdict that are not in this map: %s. \"Show in the charts\" leads to each.", undrawn)]);
}

/**
 * Which of the edges the map draws: those of one numbering, "" for global ranks, from one block of sources.
 * @param {Edge[]} edges
 */
function frameMap(edges) {
    const edgeByKey = new Map(edges.map(edge => [edgeKey(edge), edge]));
    const sought = matrixChoice.findings.flatMap(({ links }) => links)
        .flatMap(link => edgeByKey.get(linkKey(link)) || []);
    const groups = [...new Set(edges.map(edge => edge.group))].sort();
    const awaited = matrixChoice.findings.filter(finding => finding.group_rank !== undefined);
    const [group] = [matrixChoice.group, ...[...sought, ...awaited].map(each => each.group), groups[0]]
        .flatMap(wanted => groups.filter(each => each === wanted));
    const mapped = edges.filter(edge => edge.group === group).sort((a, b) => a.src - b.src || a.dst - b.dst);
    const blocks = zoomChoices(distinctRanks(mapped.flatMap(edge => [edge.src, edge.dst])));
    const soughtSources = sought.length || group
        ? sought.filter(edge => edge.group === group).map(edge => edge.src)
        : matrixChoice.findings.flatMap(ranksNamedBy);
    const { sources: picked } = matrixChoice;
    const zoom = picked !== undefined && blocks[picked] ? picked : zoomOn(blocks, soughtSources);
    const sources = new Set(blocks[zoom]);
    const drawn = mapped.filter(edge => sources.has(edge.src));
    return { groups, group, mapped, blocks, zoom, drawn, first: sought.find(edge => drawn.includes(edge)) };
}

/**
 * @param {View[]} views
 * @param {HTMLElement} card
 */
function showMatrix(views, card) {
    const edges = edgesOf(views);
    const title = html("h2", {}, [t("Communication matrix")]);
    if (!edges.length) {
        show(card, [title, html("p", {}, [t("No links are known. They need a capture at Level1 or higher."), " ",
            t("Most single operators also need a timeline database or trace_view.json.")]), undrawnNote([])]);
        return;
    }
    const { groups, group, mapped, blocks, zoom, drawn, first } = frameMap(edges);
    const destinations = distinctRanks([...blocks[zoom], ...drawn.map(edge => edge.dst)]);
    const reading = html("p", { id: "reading", class: "muted", "aria-live": "polite" },
        [t("Point at a cell, or use the arrow keys in the map.")]);
    /** @type {(change: Partial<typeof matrixChoice>) => void} */
    const pick = change => {
        Object.assign(matrixChoice, change);
        showMatrix(views, card);
    };
    const groupNames = groups.map(each => (each ? t("Positions in group %s", each) : t("Global ranks")));
    const blockNames = blocks.map((block, index) =>
        (index ? t("%s to %s", block[0], block[block.length - 1]) : t("All")));
    show(card, [
        title,
        html("div", { class: "controls" }, [
            field(t("Matrix type"), picker("measure", CARRIED_COLUMNS.map(column => column.title),
                matrixChoice.measure, measure => pick({ measure }))),
            groups.some(Boolean) && field(t("Numbering"), picker("numbering", groupNames, groups.indexOf(group),
                at => pick({ group: groups[at], sources: undefined }))),
            blocks.length > 1 &&
                field(t("Source ranks"), picker("zoom", blockNames, zoom, at => pick({ sources: at }))),
        ]),
        html("div", { class: "beside" }, [
            heatMap(mapped, blocks[zoom], destinations, CARRIED_COLUMNS[matrixChoice.measure],
                edge => reading.replaceChildren(describeEdge(edge)), first),
            html("div", {}, [adviceList(views, view => view.link_advice), undrawnNote(drawn), reading]),
        ]),
        linkTable(zoom ? drawn : edges),
    ]);
}
