// Keeps the parts of the live view fresh.

const REFRESH_MS = 3000;
// After two slow answers the page waits this many times as long, so that readers cannot keep the aggregator busy.
const PAUSE_FACTOR = 10;
const LONGEST_PAUSE_MS = 30000;

/** @type {{firstDrawings: Promise<unknown>[]}} What the parts of one view share. Those of a view that was left stop. */
let watched = { firstDrawings: [] };

function stopWatching() {
    watched = { firstDrawings: [] };
    abandonRequests();
    forgetAnswers();
}

/**
 * Notes which link has the keyboard focus, which has no id for `show` to go by. The result gives it back.
 * @param {HTMLElement} holder
 */
function noteFocusedLink(holder) {
    const focused = document.activeElement, href = focused instanceof HTMLAnchorElement ? focused.href : "";
    const alike = () => [...holder.querySelectorAll("a")].filter(link => link.href === href);
    const place = href ? alike().findIndex(link => link === focused) : -1;
    return () => {
        const successor = place >= 0 && alike()[place];
        if (successor) successor.focus({ preventScroll: true });
    };
}

/**
 * The same for how far each wide table or graph is scrolled sideways.
 * @param {HTMLElement} holder
 */
function noteSidewaysScroll(holder) {
    const offsets = [...holder.querySelectorAll(".scroll")].map(each => each.scrollLeft);
    return () => holder.querySelectorAll(".scroll").forEach((each, index) => {
        if (offsets[index]) each.scrollLeft = offsets[index];
    });
}

/**
 * Like `show`, without disturbing the reader.
 * @param {HTMLElement} holder
 * @param {Child[]} children
 */
function redraw(holder, children) {
    const restorers = [noteFocusedLink, noteSidewaysScroll, noteSelection].map(note => note(holder));
    show(holder, children);
    for (const restore of restorers) restore();
}

/** @type {(title: string, text: string) => HTMLElement} */
const refusal = (title, text) => html("section", { class: "card unknown refusal" }, [
    html("h2", {}, [title]), html("p", {}, [text]), html("a", { href: viewUrl([]) }, [t("Back to the overview")]),
]);

/**
 * An element that shows what `load` gives, and is drawn again whenever that changes. A refused token ends it, with
 * the event "unauthorized" on the window.
 * @template T
 * @param {() => Promise<T>} load
 * @param {(data: T) => Child[]} draw
 * @param {number} [refreshMs] While the aggregator answers.
 */
function watch(load, draw, refreshMs = REFRESH_MS) {
    const holder = html("div", { class: "watched" }, [html("p", { class: "muted loading" }, [t("Loading\u2026")])]);
    const view = watched;
    let shown = "";
    /** @type {T | ApiError | undefined} A loader that has nothing new may give the same object again. */
    let previous;
    view.firstDrawings.push(new Promise(resolve => holder.addEventListener("drawn", resolve, { once: true })));

    /** @param {T | ApiError} outcome */
    function present(outcome) {
        const failed = outcome instanceof ApiError, isAnswered = !failed || outcome.status > 0;
        if (failed && outcome.status === 401) {
            dispatchEvent(new Event("unauthorized"));
            return;
        }
        noteAnswer(holder, isAnswered);
        // A held mouse button is a click or a selection in the making, which new elements would break off.
        if (!isAnswered || (shown && holder.matches(":active"))) return;
        const latest = outcome === previous ? shown : JSON.stringify(failed ? outcome.message : outcome);
        if (latest !== shown) redraw(holder, failed ? [refusal(t("Nothing to show"), outcome.message)] : draw(outcome));
        shown = latest;
        previous = outcome;
        holder.dispatchEvent(new Event("drawn"));
    }

    async function follow() {
        let earlierCostMs = 0;
        while (view === watched) {
            const beganMs = performance.now();
            const outcome = await load().catch(error => (error instanceof ApiError ? error : Promise.reject(error)));
            const costMs = outcome instanceof ApiError ? 0 : performance.now() - beganMs;
            if (view === watched) present(outcome);
            const restMs = Math.min(PAUSE_FACTOR * Math.min(costMs, earlierCostMs), LONGEST_PAUSE_MS);
            earlierCostMs = costMs;
            await pause(Math.max(outcome instanceof ApiError ? REFRESH_MS : refreshMs, restMs));
        }
    }

    follow();
    return holder;
}
