// Keeps the parts of the live view fresh, and says so when it cannot.

const REFRESH_MS = 3000;
// After two slow answers the page waits this many times as long, so that readers cannot keep the aggregator busy.
const PAUSE_FACTOR = 10;
const LONGEST_PAUSE_MS = 30000;

const connectionBanner = html("div", { id: "connection", role: "alert" });

/** What the parts of one view share. Those of a view that was left stop. */
let watched = { unreachable: new Set(), answeredMs: 0 };

function stopWatching() {
    watched = { unreachable: new Set(), answeredMs: 0 };
    showConnection();
}

function showConnection() {
    const lost = watched.unreachable.size > 0;
    if (lost === pageRoot().classList.contains("stale")) return;
    pageRoot().classList.toggle("stale", lost);
    const since = toSeconds(new Date(watched.answeredMs).toISOString());
    show(connectionBanner, [lost && html("section", { class: "card bad" }, [
        html("h2", {}, [t("Aggregator unreachable")]),
        watched.answeredMs > 0 && t("What is shown dates from %s UTC. ", since),
        ...prose(t("The page keeps trying. On the aggregator's machine, check `systemctl status fd-aggregator`.")),
    ])]);
}

/**
 * Like `show`, and a link keeps the keyboard focus although it has no id.
 * @param {HTMLElement} holder
 * @param {Child[]} children
 */
function redraw(holder, children) {
    const focused = document.activeElement;
    /** @param {string} href */
    const linksTo = href => [...holder.querySelectorAll("a")].filter(link => link.href === href);
    const href = focused instanceof HTMLAnchorElement ? focused.href : "";
    const place = href ? linksTo(href).findIndex(link => link === focused) : -1;
    show(holder, children);
    const successor = place >= 0 && linksTo(href)[place];
    if (successor) successor.focus({ preventScroll: true });
}

/** @type {(title: string, text: string) => HTMLElement} */
const refusal = (title, text) => html("section", { class: "card unknown refusal" }, [
    html("h2", {}, [title]), html("p", {}, [text]), html("a", { href: viewUrl([]) }, [t("Back to the overview")]),
]);

/** @type {(ms: number) => Promise<void>} Waits that long, and then for as long as the tab is hidden. */
async function pause(ms) {
    await new Promise(resolve => setTimeout(resolve, ms));
    if (document.hidden)
        await new Promise(resolve => document.addEventListener("visibilitychange", resolve, { once: true }));
}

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

    /** @param {T | ApiError} outcome */
    function present(outcome) {
        const failed = outcome instanceof ApiError;
        if (failed && outcome.status === 401) {
            dispatchEvent(new Event("unauthorized"));
        } else if (failed && !outcome.status) {
            view.unreachable.add(holder);
        } else {
            view.unreachable.delete(holder);
            view.answeredMs = Date.now();
            const latest = outcome === previous ? shown : JSON.stringify(failed ? outcome.message : outcome);
            if (latest !== shown)
                redraw(holder, failed ? [refusal(t("Nothing to show"), outcome.message)] : draw(outcome));
            shown = latest;
            previous = outcome;
        }
        showConnection();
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
