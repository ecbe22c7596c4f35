// Back and Forward return to a view as the reader left it: what was open, and how far down it was.

/** @typedef {{choices: Map<string, number>, scrollY: number, isDrawn: boolean}} Visit */

/** @type {Map<number, Visit>} By the state of their entries in the browser's history. */
const visits = new Map();

/** @type {Visit | null} */
let currentVisit = null;

function visitOfHistoryEntry() {
    if (!visits.has(history.state)) {
        history.replaceState(Math.random(), "");
        visits.set(history.state, { choices: new Map(), scrollY: 0, isDrawn: false });
    }
    return /** @type {Visit} */ (visits.get(history.state));
}

/** @param {() => Promise<unknown> | void} draw Settles once the view has its full height. */
async function changeView(draw) {
    const left = currentVisit, visit = visitOfHistoryEntry();
    if (left) left.choices = new Map(readerChoices);
    if (left && left.isDrawn) left.scrollY = scrollY;
    currentVisit = visit;
    visit.isDrawn = false;
    readerChoices.clear();
    for (const [id, choice] of visit.choices) readerChoices.set(id, choice);
    const drawn = draw();
    if (left) scrollTo(0, 0);
    await drawn;
    if (visit !== currentVisit) return;
    visit.isDrawn = true;
    // A reader who has scrolled meanwhile stays there.
    if (left && !scrollY) scrollTo(0, visit.scrollY);
}
