// The grid of nodes and their devices. Nodes in trouble come first.

/** @type {Record<string, {sign: string, meaning: string, tally: string}>} Those that mean trouble have a sign. */
const CELL_STATES = {
    faulty: { sign: "\u2715", meaning: t("faulty"), tally: N_("%s faulty") },
    suspected: { sign: "!", meaning: t("suspected"), tally: N_("%s suspected") },
    "port-down": { sign: "\u2193", meaning: t("port down"), tally: N_("%s port down") },
    unheard: { sign: "?", meaning: t("not heard from"), tally: N_("%s not heard from") },
    busy: { sign: "", meaning: t("busy"), tally: N_("%s busy") },
    idle: { sign: "", meaning: t("idle"), tally: N_("%s idle") },
};

/** The values of `blame` that count against a place. */
const HARDWARE = ["device", "network", "node"];

/**
 * @typedef {{name: string, note: string, trouble: number, cells: {device: number, state: string}[]}} Tile
 */

/**
 * What open incidents hold against each place, since a device is idle again once its job has failed.
 * @param {Incident[]} incidents
 * @returns {Map<string, string>} A cell's state, by the name of a device or a node.
 */
function accusations(incidents) {
    const accused = new Map();
    for (const { places, verdict } of incidents.filter(incident => HARDWARE.includes(incident.blame))) {
        for (const { name } of places.filter(place => accused.get(place.name) !== "faulty"))
            accused.set(name, verdict === "confirmed" ? "faulty" : "suspected");
    }
    return accused;
}

/** @type {(node: BriefNode, accused: Map<string, string>) => Tile} */
function nodeTile({ name, state, fault, devices }, accused) {
    const unheard = state === "silent" || state === "awaited", blamed = Boolean(fault) || accused.has(name);
    const cells = devices.map(({ device, state: own }) => ({
        device,
        state: own === "faulty" ? own
            : accused.get(`${name} device-${device}`) || (unheard && !CELL_STATES[own].sign ? "unheard" : own),
    }));
    const grave = blamed || cells.some(cell => cell.state === "faulty");
    const trouble = grave ? 2 : Number(unheard || cells.some(cell => CELL_STATES[cell.state].sign));
    return { name, note: dotted([blamed && t("blamed"), state !== "reporting" && stateWords(state)]), trouble, cells };
}

/** @param {Tile} tile */
function drawTile({ name, note, trouble, cells }) {
    // The keyboard stops at nodes and at devices in trouble; a node's view lists its other devices.
    const links = cells.map(({ device, state }) => {
        const { sign, meaning } = CELL_STATES[state], title = t("%s device-%s: %s", name, device, meaning);
        return html("a", {
            class: `cell ${state}`, href: placeUrl(name, device), title, "aria-label": title, tabindex: !sign && -1,
        }, [sign]);
    });
    return html("li", { class: ["tile", "tile warn", "tile bad"][trouble] }, [
        nodeLink(name), " ", html("small", {}, [note]), html("div", { class: "cells" }, links),
    ]);
}

/** @param {Tile[]} tiles */
function gridLegend(tiles) {
    const cells = tiles.flatMap(tile => tile.cells);
    return html("ul", { class: "legend" }, Object.entries(CELL_STATES).map(([state, { sign, tally }]) =>
        html("li", {}, [
            html("span", { class: `cell ${state}`, "aria-hidden": true }, [sign]),
            t(tally, grouped(cells.filter(cell => cell.state === state).length)),
        ])));
}

/**
 * @param {Query} query For /api/v1/nodes.
 * @param {string} none What to say if there is no node.
 */
function gridCard(query, none) {
    const load = async () => {
        const [nodes, incidents] = await Promise.all([apiList(["nodes"], "nodes", { ...query, brief: 1 }),
            fetchIncidents()]);
        const accused = accusations(incidents);
        return nodes.map(node => nodeTile(node, accused)).sort((a, b) => b.trouble - a.trouble);
    };
    return watch(load, tiles => [card("nodes", tiles.length ? nodeCount(tiles.length) : t("Nodes"), tiles.length ? [
        gridLegend(tiles),
        longList("nodes-more", tiles, 84, shown => [html("ul", { class: "grid" }, shown.map(drawTile))]),
    ] : [aside(...prose(none))])]);
}
