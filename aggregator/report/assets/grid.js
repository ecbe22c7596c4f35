// The grid of nodes and their devices. Nodes in trouble come first.

/** @type {Record<string, {sign: string, tally: string}>} Those that mean trouble have a sign. */
const CELL_STATES = {
    "out-of-service": { sign: "\u2212", tally: N_("%s out of service") },
    faulty: { sign: "\u2715", tally: N_("%s faulty") },
    suspected: { sign: "!", tally: N_("%s suspected") },
    "port-down": { sign: "\u2193", tally: N_("%s port down") },
    unheard: { sign: "?", tally: N_("%s not heard from") },
    maintenance: { sign: "\u2016", tally: N_("%s in maintenance") },
    busy: { sign: "", tally: N_("%s busy") },
    idle: { sign: "", tally: N_("%s idle") },
};

/**
 * @typedef {{name: string, note: string, trouble: number, cells: {device: number, state: string}[]}} Tile
 */

/** @type {Record<string, number>} By the state of a cell, or the service of a node. */
const TROUBLE = { "out-of-service": 3, faulty: 3, suspect: 2, suspected: 2, "port-down": 2, unheard: 2 };

/** @param {{state: string}} node */
const isUnheard = ({ state }) => state === "silent" || state === "awaited";

/**
 * The one state that a device has in the grid, on its own view and on its node's.
 * @param {{state: string, service: string}} node
 * @param {{state: string, service: string}} device
 */
function deviceState(node, device) {
    if (device.service in CELL_STATES) return device.service;
    if (CELL_STATES[device.state].sign) return device.state;
    return node.service === "maintenance" ? node.service : isUnheard(node) ? "unheard" : device.state;
}

/** @type {(node: BriefNode) => Tile} */
function nodeTile(node) {
    const { name, state, service, fault } = node, unheard = isUnheard(node), paused = service === "maintenance";
    const cells = node.devices.map(device => ({ device: device.device, state: deviceState(node, device) }));
    const ownTrouble = TROUBLE[service] || (fault ? TROUBLE.faulty : unheard ? TROUBLE.unheard : 0);
    const trouble = paused ? 1 : Math.max(ownTrouble, ...cells.map(cell => TROUBLE[cell.state] || 0));
    const note = dotted([
        service !== "in-service" ? stateWords(service) : fault && t("blamed"),
        state !== "reporting" && stateWords(state),
    ]);
    return { name, note, trouble, cells };
}

/** @type {(node: string, cell: Tile["cells"][0]) => string} */
const cellTitle = (node, { device, state }) => t("%s device-%s: %s", node, device, stateWords(state));

/** @param {Tile} tile */
function drawTile({ name, note, trouble, cells }) {
    // The keyboard stops at nodes and at devices in trouble; a node's view lists its other devices.
    const links = cells.map(({ device, state }) => {
        const { sign } = CELL_STATES[state], title = cellTitle(name, { device, state });
        return html("a", {
            class: `cell ${state}`, href: placeUrl(name, device), title, "aria-label": title,
            tabindex: !TROUBLE[state] && -1,
        }, [sign]);
    });
    return html("li", { class: ["tile", "tile paused", "tile warn", "tile bad"][trouble] }, [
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
 * @param {(tile: Tile) => boolean} isWanted
 * @param {string} none What to say if there is no node.
 */
function gridCard(isWanted, none) {
    const load = async () => (await apiList(["nodes"], "nodes", { brief: 1 }))
        .map(nodeTile).filter(isWanted).sort((a, b) => b.trouble - a.trouble);
    return watch(load, tiles => [card("nodes", tiles.length ? nodeCount(tiles.length) : t("Nodes"), tiles.length ? [
        gridLegend(tiles),
        longList("nodes-more", tiles, 84, shown => [html("ul", { class: "grid" }, shown.map(drawTile))]),
    ] : [aside(...prose(none))])]);
}
