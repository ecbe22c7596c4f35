// Cards, folds, tables and long lists. What the reader has opened stays open when a view is drawn again.

/** @type {Map<string, number>} By the id of a fold, a list or the graph. Each view that is visited has its own. */
const readerChoices = new Map();

/** @type {(id: string, title: string, children: Child[]) => HTMLElement} */
const card = (id, title, children) => html("section", { id, class: "card" }, [html("h2", {}, [title]), ...children]);

/** @param {Child[]} children */
const aside = (...children) => html("p", { class: "muted" }, children);

/**
 * Text in which `quoted` commands are set as code.
 * @param {string} text
 * @returns {Child[]}
 */
const prose = text => text.split("`").map((piece, index) => (index % 2 ? html("code", {}, [piece]) : piece));

/** @type {(items: Child[], separator: string) => Child[]} */
const separated = (items, separator) => items.filter(Boolean).flatMap((item, index) => [index > 0 && separator, item]);

/**
 * Its content is built when it is first opened.
 * @param {string} id
 * @param {Child[]} summary
 * @param {() => Child[]} content
 * @param {boolean} [opened] Whether it starts open.
 */
function fold(id, summary, content, opened = false) {
    const open = readerChoices.has(id) ? Boolean(readerChoices.get(id)) : opened;
    const details = html("details", { open }, [html("summary", { id }, summary)]);
    const build = () => {
        if (details.open && details.children.length === 1) details.append(html("div", { class: "folded" }, content()));
    };
    details.addEventListener("toggle", () => {
        readerChoices.set(id, Number(details.open));
        build();
    });
    build();
    return details;
}

/**
 * The first `step` items, and a button that doubles their number.
 * @template T
 * @param {string} id
 * @param {T[]} items
 * @param {number} step
 * @param {(shown: T[]) => Child[]} draw
 */
function longList(id, items, step, draw) {
    const holder = html("div");
    const redraw = () => {
        const count = readerChoices.get(id) || step;
        const more = () => {
            readerChoices.set(id, count * 2);
            redraw();
        };
        const label = t("Show more (%s left)", grouped(items.length - count));
        show(holder, [
            ...draw(items.slice(0, count)),
            items.length > count && html("button", { id, class: "link more", click: more }, [label]),
        ]);
    };
    redraw();
    return holder;
}

/** @type {(id: string, places: Place[]) => HTMLElement} */
const placeList = (id, places) => longList(id, places, 8, shown => separated(shown.map(placeLink), ", "));

/** @type {(titles: string[], rows: Child[][]) => HTMLElement} */
const table = (titles, rows) => html("div", { class: "scroll" }, [html("table", {}, [
    html("thead", {}, [html("tr", {}, titles.map(title => html("th", { scope: "col" }, [title])))]),
    html("tbody", {}, rows.map(cells => html("tr", {}, cells.map(cell => html("td", {}, [cell]))))),
])]);

/**
 * A table with sentences or paths. On a phone each row runs on as text, with the long cells below at full width.
 * @param {string[]} titles
 * @param {Child[][]} rows
 * @param {{long: number[], titled?: number[]}} columns The titled ones make no sense without their title.
 */
function flowingTable(titles, rows, { long, titled = [] }) {
    const holder = table(titles, rows);
    holder.classList.add("flowing");
    for (const cell of holder.querySelectorAll("td")) {
        cell.classList.toggle("long", long.includes(cell.cellIndex));
        if (titled.includes(cell.cellIndex)) cell.dataset.title = titles[cell.cellIndex];
    }
    return holder;
}

/** @type {(rows: [string, Child][]) => HTMLElement} */
const factList = rows => html("dl", { class: "facts" }, rows.filter(([, value]) => value)
    .flatMap(([name, value]) => [html("dt", {}, [name]), html("dd", {}, [value])]));

/** @type {(action: string, advice: string) => HTMLElement} */
const actionLine = (action, advice) =>
    html("span", {}, [html("strong", {}, [t("%s. ", actionWords(action))]), ...prose(advice)]);

/** @type {(text: string, origin: Child[]) => HTMLElement} */
const keyLog = (text, origin) => html("figure", { class: "log" }, [
    html("pre", {}, [text]),
    origin.length > 0 && html("figcaption", { class: "muted" }, separated(origin, " \u00b7 ")),
]);
