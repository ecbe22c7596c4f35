// Pickers, and tables that sort and turn pages.

const PAGE_ROWS = 16;

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: T) => string | number} value
 * @property {number} [decimals] Makes it a column of numbers.
 * @property {(row: T) => void} [open] Makes each cell a button.
 */

/**
 * @param {string | number} value
 * @param {number} decimals
 */
function formatValue(value, decimals) {
    if (typeof value === "string") return value;
    if (!Number.isFinite(value)) return "\u2013";
    const text = value.toFixed(decimals);
    if (Number(text)) return text;
    // Below a billionth it is the rounding error of a difference.
    return value >= 1e-9 ? value.toPrecision(1) : (0).toFixed(decimals);
}

/** @type {(text: string) => string} Firefox would break the line within "GB/s". */
const keepUnitWhole = text => text.replace("/", "/\u2060");

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
function field(label, control) {
    return html("label", { class: "field" }, [html("span", {}, [label]), control]);
}

/**
 * @param {string} id
 * @param {string[]} choices
 * @param {number} chosen
 * @param {(index: number) => void} choose
 */
function picker(id, choices, chosen, choose) {
    const options = choices.map((choice, index) => html("option", { selected: index === chosen }, [choice]));
    return html("select", { id, change: event => choose(event.target.selectedIndex) }, options);
}

/** The width within a card. Charts are drawn to it, so that their labels keep their size on a phone. */
function chartWidth() {
    const paddings = 66, least = 240;
    return Math.max(pageRoot().clientWidth - paddings, least);
}

/**
 * Every how many of these ascending ranks a label has room, if each gets `slot` pixels.
 * @param {number[]} ranks
 * @param {number} slot
 */
function labelStride(ranks, slot) {
    const digitWidth = 8, gap = 10;
    return Math.ceil((String(ranks[ranks.length - 1]).length * digitWidth + gap) / slot);
}

/**
 * An operator's name, with its step if that is not the one shown.
 * @param {View} view
 * @param {Step} step
 */
function operatorLabel(view, step) {
    return view.step === step.name ? String(view.name) : `${view.step}: ${view.name}`;
}

/**
 * The advice on the first view, and folded away, that on the others.
 * @param {View[]} views
 * @param {(view: View) => string[]} adviceOf
 */
function adviceList(views, adviceOf) {
    /** @type {(some: View[]) => HTMLElement} */
    const list = some => html("ul", { class: "advice" }, some.flatMap(view =>
        adviceOf(view).map(text => html("li", {}, [views.length > 1 && `${view.name}: `, text]))));
    return html("div", {}, [
        list(views.slice(0, 1)),
        views.length > 1 &&
            html("details", {}, [html("summary", {}, [t("The other operators")]), list(views.slice(1))]),
    ]);
}

/**
 * @template T
 * @param {Column<T>} column
 * @param {T} row
 */
function tableCell({ value, decimals, open }, row) {
    const text = formatValue(value(row), decimals || 0);
    const content = open ? html("button", { class: "link", click: () => open(row) }, [text]) : text;
    return html("td", { class: decimals !== undefined && "number" }, [content]);
}

/**
 * @template T
 * @param {string} id
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {(row: T) => boolean} isNamed What the verdict names is marked, and comes first until the reader sorts.
 */
function dataTable(id, columns, rows, isNamed = () => false) {
    rows = [...rows.filter(isNamed), ...rows.filter(row => !isNamed(row))];
    const holder = html("div", { id, class: "scroll" });
    const pages = Math.ceil(rows.length / PAGE_ROWS);
    let page = 0;
    let order = { index: -1, sign: 1 };

    /** @param {number} index */
    function sortBy(index) {
        const { value } = columns[index];
        order = { index, sign: order.index === index ? -order.sign : 1 };
        rows = [...rows].sort((a, b) => order.sign * (Number(value(a) > value(b)) - Number(value(a) < value(b))));
        turnTo(0);
    }

    /** @type {(column: Column<T>, index: number) => HTMLElement} */
    const heading = (column, index) => html("th", {
        class: column.decimals !== undefined && "number",
        "aria-sort": order.index === index && (order.sign > 0 ? "ascending" : "descending"),
    }, [html("button", { id: `${id}-sort-${index}`, click: () => sortBy(index) }, [keepUnitWhole(column.title)])]);

    /** @param {number} wanted */
    function turnTo(wanted) {
        page = Math.max(0, Math.min(wanted, pages - 1));
        const shown = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
        show(holder, [
            html("table", {}, [
                html("thead", {}, [html("tr", {}, columns.map(heading))]),
                html("tbody", {}, shown.map(row => html("tr", {
                    class: isNamed(row) && "named", title: isNamed(row) && t("named in the verdict"),
                }, columns.map(column => tableCell(column, row))))),
            ]),
            pages > 1 && html("p", {}, [
                html("button", { id: `${id}-previous`, click: () => turnTo(page - 1) }, [t("Previous")]),
                " ", t("Page %s of %s", page + 1, pages), " ",
                html("button", { id: `${id}-next`, click: () => turnTo(page + 1) }, [t("Next")]),
            ]),
        ]);
    }

    turnTo(0);
    return holder;
}

/** @type {Column<Carried>[]} */
const CARRIED_COLUMNS = [
    { title: t("Bandwidth(GB/s)"), value: bandwidth, decimals: 2 },
    { title: t("Transit Size(MB)"), value: carried => carried.sizeMb, decimals: 2 },
    { title: t("Transport Type"), value: carried => carried.link },
    {
        title: t("Large Packet Ratio"),
        value: carried => (["SDMA", "LOCAL"].includes(carried.link) ? NaN : carried.large),
        decimals: 2,
    },
    { title: t("Bandwidth(Utilization)"), value: utilization, decimals: 2 },
    { title: t("Transit Time(ms)"), value: carried => carried.timeMs, decimals: 3 },
];
