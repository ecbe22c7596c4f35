// The grid of nodes and their devices. Nodes in trouble come first.

/** @type {Record<string, {sign: string, meaning: string, tally: string}>} Those that mean trouble have a sign. */
const CELL_STATES = {
    "out-of-service": { sign: "\u2212", meaning: t("out of service"), tally: N_("%s out of service") },
    faulty: { sign: "\u2715", meaning: t("faulty"), tally: N_("%s faulty") },
    suspected: { sign: "!", meaning: t("suspected"), tally: N_("%s suspected") },
    "port-down": { sign: "\u2193", meaning: t("port down"), tally: N_("%s port down") },
    unheard: { sign: "?", meaning: t("not heard from"), tally: N_("%s not heard from") },
    maintenance: { sign: "\u2016", meaning: t("in maintenance"), tally: N_("%s in maintenance") },
    busy: { sign: "", meaning: t("busy"), tally: N_("%s busy") },
    idle: { sign: "", meaning: t("idle"), tally: N_("%s idle") },
};

/**
 * @typedef {{name: string, note: string, trouble: number, cells: {device: number, state: string}[]}} Tile
 */

/** @type {Record<string, number>} By the state of a cell, or the service of a node. */
const TROUBLE = { "out-of-service": 3, faulty: 3, suspect: 2, suspected: 2, "port-down": 2, unheard: 2 };

/** @type {(node: BriefNode) => Tile} */
function nodeTile({ name, state, service, fault, devices }) {
    const unheard = state === "silent" || state === "awaited", paused = service === "maintenance";
    /** @param {BriefNode["devices"][0]} device */
    const cellState = device => {
        if (device.service in CELL_STATES) return device.service;
        if (CELL_STATES[device.state].sign) return device.state;
        return paused ? service : unheard ? "unheard" : device.state;
    };
    const cells = devices.map(device => ({ device: device.device, state: cellState(device) }));
    const ownTrouble = TROUBLE[service] || (fault ? TROUBLE.faulty : unheard ? TROUBLE.unheard : 0);
    const trouble = paused ? 1 : Math.max(ownTrouble, ...cells.map(cell => TROUBLE[cell.state] || 0));
    const note = dotted([
        service !== "in-service" ? stateWords(service) : fault && t("blamed"),
        state !== "reporting" && stateWords(state),
    ]);
    return { name, note, trouble, cells };
}

/** @param {Tile} tile */
function drawTile({ name, note, trouble, cells }) {
    // The keyboard stops at nodes and at devices in trouble; a node's view lists its other devices.
    const links = cells.map(({ device, state }) => {
        const { sign, meaning } = CELL_STATES[state], title = t("%s device-%s: %s", name, device, meaning);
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
 * @param {Query} query For /api/v1/nodes.
 * @param {string} none What to say if there is no node.
 */
function gridCard(query, none) {
    const load = async () => (await apiList(["nodes"], "nodes", { ...query, brief: 1 }))
        .map(nodeTile).sort((a, b) => b.trouble - a.trouble);
    return watch(load, tiles => [card("nodes", tiles.length ? nodeCount(tiles.length) : t("Nodes"), tiles.length ? [
        gridLegend(tiles),
        longList("nodes-more", tiles, 84, shown => [html("ul", { class: "grid" }, shown.map(drawTile))]),
    ] : [aside(...prose(none))])]);
}
