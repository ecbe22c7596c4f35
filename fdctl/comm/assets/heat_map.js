// The matrix on a canvas: sources down, destinations across. It reads with the mouse and with the arrow keys.

const MAP = { margin: 48, rim: 12, mostSide: 620, sharpness: 2, leastCell: 3, labelledFrom: 34 };
/** @type {Record<string, number>} */
const LINK_SHADES = { HCCS: 0.15, SIO: 0.4, PCIE: 0.65, RDMA: 0.95 };

/**
 * A colour from pale to dark, so that the order also shows in grey.
 * @param {number} share
 */
function shade(share) {
    return `hsl(${55 + 185 * share}, 70%, ${80 - 42 * share}%)`;
}

/** @param {string} name */
function themeColour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * How far along the colour scale each edge lies. Copies within a chip would flatten it, and get none.
 * @param {Edge[]} edges
 * @param {Column<Edge>} measure
 */
function colourScale(edges, measure) {
    const values = edges.filter(edge => edge.link !== "LOCAL").map(edge => Number(measure.value(edge)));
    const most = values.reduce((highest, value) => (value > highest ? value : highest), 0);
    /** @param {Edge} edge */
    function shareOf(edge) {
        const value = measure.value(edge);
        if (edge.link === "LOCAL") return NaN;
        return typeof value === "string" ? LINK_SHADES[value] : value / (most || 1);
    }
    return { most, shareOf };
}

/**
 * @param {Column<Edge>} measure
 * @param {number} most
 * @param {boolean} hasNamed
 */
function mapLegend(measure, most, hasNamed) {
    /** @type {(colour: string, name: string) => HTMLElement} */
    const key = (colour, name) =>
        html("span", {}, [svg("svg", { width: 14, height: 14 }, [svg("rect", { width: 14, height: 14, fill: colour })]),
            name]);
    const keys = measure.decimals === undefined
        ? Object.entries(LINK_SHADES).map(([link, share]) => key(shade(share), link))
        : [0, 0.25, 0.5, 0.75, 1].map(share => key(shade(share), formatValue(share * most, measure.decimals || 0)));
    return html("div", { class: "legend" }, [
        html("strong", {}, [measure.title]), ...keys, key("var(--series-3)", t("on chip, or no value")),
        hasNamed && html("span", {}, ["\u25ef ", t("named in the verdict")]),
    ]);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[]} sources
 * @param {number[]} destinations
 * @param {number} cell
 * @param {Edge} [labelled] The labels fall on its ends.
 */
function drawMapAxes(pen, sources, destinations, cell, labelled) {
    pen.fillStyle = themeColour("--page");
    pen.fillRect(MAP.margin, MAP.margin, cell * destinations.length, cell * sources.length);
    pen.fillStyle = themeColour("--muted");
    const every = labelStride(destinations, cell);
    const [row, column] = labelled ? [sources.indexOf(labelled.src), destinations.indexOf(labelled.dst)] : [0, 0];
    /** @type {(index: number) => number} */
    const middle = index => MAP.margin + (index + 0.5) * cell;
    destinations.forEach((rank, index) =>
        (index - column) % every || pen.fillText(String(rank), middle(index), MAP.margin - 14));
    sources.forEach((rank, index) =>
        (index - row) % every || pen.fillText(String(rank), MAP.margin - 17, middle(index)));
    pen.fillText(t("Dst Rank Id"), MAP.margin + cell * destinations.length / 2, 12);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(t("Src Rank Id"), -MAP.margin - cell * sources.length / 2, 8);
    pen.restore();
}

/**
 * @param {Edge[]} edges
 * @param {number[]} sources
 * @param {number[]} destinations
 * @param {Column<Edge>} measure
 * @param {(edge: Edge) => void} read Called with the edge under the pointer or the cursor.
 * @param {Edge} [first] Where the cursor starts.
 */
function heatMap(edges, sources, destinations, measure, read, first) {
    const side = Math.min(chartWidth(), MAP.mostSide);
    const cell = (side - MAP.margin - MAP.rim) / Math.max(sources.length, destinations.length);
    const drawn = Math.max(cell > 8 ? cell - 1 : cell, MAP.leastCell);
    const { most, shareOf } = colourScale(edges, measure);
    const rowOf = new Map(sources.map((rank, index) => [rank, index]));
    const columnOf = new Map(destinations.map((rank, index) => [rank, index]));
    // Where cells overlap, the slowest link ends up on top.
    const boxes = edges.filter(edge => rowOf.has(edge.src) && columnOf.has(edge.dst)).map(edge => ({
        edge,
        x: MAP.margin + Number(columnOf.get(edge.dst)) * cell,
        y: MAP.margin + Number(rowOf.get(edge.src)) * cell,
    }));
    const painted = [...boxes].sort((a, b) => bandwidth(b.edge) - bandwidth(a.edge));
    const named = boxes.filter(({ edge }) => isNamedEdge(edge));
    let cursor = -1;

    const canvas = html("canvas", {
        id: "heat-map", width: side * MAP.sharpness, height: side * MAP.sharpness, tabindex: 0, role: "img",
        "aria-label": t("%s between ranks. The arrow keys move from link to link.", measure.title),
        mousemove: point, keydown: step,
    });
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(MAP.sharpness, MAP.sharpness);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });

    function draw() {
        pen.clearRect(0, 0, side, side);
        drawMapAxes(pen, sources, destinations, cell, first);
        const [plain, ink] = [themeColour("--series-3"), themeColour("--ink")];
        for (const { edge, x, y } of painted) {
            const share = shareOf(edge);
            pen.fillStyle = Number.isFinite(share) ? shade(share) : plain;
            pen.fillRect(x, y, drawn, drawn);
            if (cell < MAP.labelledFrom) continue;
            pen.fillStyle = !Number.isFinite(share) ? ink : share > 0.75 ? "#fff" : "#000";
            const value = measure.value(edge);
            pen.fillText(formatValue(value, value >= 100 ? 0 : 2), x + cell / 2, y + cell / 2, cell - 4);
        }
        Object.assign(pen, { strokeStyle: themeColour("--bad"), lineWidth: 2 });
        for (const { x, y } of named) {
            pen.beginPath();
            pen.arc(x + drawn / 2, y + drawn / 2, Math.max(drawn * 0.72, 9), 0, 2 * Math.PI);
            pen.stroke();
        }
        pen.strokeStyle = ink;
        if (cursor >= 0) pen.strokeRect(boxes[cursor].x - 1, boxes[cursor].y - 1, drawn + 2, drawn + 2);
    }

    /** @param {number} index */
    function moveTo(index) {
        if (index === cursor || !boxes[index]) return;
        cursor = index;
        draw();
        read(boxes[index].edge);
    }

    /** @param {MouseEvent} event */
    function point(event) {
        const [x, y] = [event.offsetX, event.offsetY].map(offset => offset * side / canvas.clientWidth);
        moveTo(boxes.findIndex(box => x >= box.x && x < box.x + drawn && y >= box.y && y < box.y + drawn));
    }

    /** @param {KeyboardEvent} event */
    function step(event) {
        if (!event.key.startsWith("Arrow")) return;
        event.preventDefault();
        moveTo(cursor + (["ArrowLeft", "ArrowUp"].includes(event.key) ? -1 : 1));
    }

    draw();
    moveTo(boxes.findIndex(box => box.edge === first));
    return html("div", {}, [mapLegend(measure, most, named.length > 0), canvas]);
}
