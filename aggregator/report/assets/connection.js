// The banner that says when the aggregator does not answer. A large job's report may take a minute, so the time that an
// answer takes tells nothing. Whether a trivial request is answered meanwhile does.

const PROBE_EVERY_MS = 3000;
const PROBE_PATIENCE_S = 5;
// What a proxy answers in the aggregator's place.
const GATEWAY_STATUSES = [502, 504];

const connectionBanner = html("div", { id: "connection", role: "alert" });

/** `failing` holds the parts of the view whose last request got no answer. */
const connection = { isSilent: false, failing: new Set(), answeredMs: 0 };

function showConnection() {
    const lost = connection.isSilent || connection.failing.size > 0;
    if (lost === pageRoot().classList.contains("stale")) return;
    pageRoot().classList.toggle("stale", lost);
    const since = toSeconds(new Date(connection.answeredMs).toISOString());
    show(connectionBanner, [lost && html("section", { class: "card bad" }, [
        html("h2", {}, [t("Aggregator unreachable")]),
        connection.answeredMs > 0 && html("span", { class: "since" }, [t("What is shown dates from %s UTC. ", since)]),
        ...prose(t("The page keeps trying. On the aggregator's machine, check `systemctl status fd-aggregator`.")),
    ])]);
}

/** @type {(part: HTMLElement, isAnswered: boolean) => void} */
function noteAnswer(part, isAnswered) {
    if (isAnswered) {
        connection.failing.delete(part);
        connection.isSilent = false;
        connection.answeredMs = Date.now();
    } else {
        connection.failing.add(part);
    }
    showConnection();
}

function forgetAnswers() {
    connection.failing.clear();
    connection.answeredMs = 0;
    for (const since of connectionBanner.querySelectorAll(".since")) since.remove();
    showConnection();
}

/** @type {(ms: number) => Promise<void>} Waits that long, and then for as long as the tab is hidden. */
async function pause(ms) {
    await new Promise(resolve => setTimeout(resolve, ms));
    if (document.hidden)
        await new Promise(resolve => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/** Counts its patience in ticks, so that a browser that stood still itself does not blame the aggregator. */
async function isAggregatorAnswering() {
    const request = new AbortController();
    let secondsLeft = PROBE_PATIENCE_S;
    const timer = setInterval(() => --secondsLeft || request.abort(), 1000);
    try {
        const answer = await fetch("healthz", { cache: "no-store", signal: request.signal });
        await answer.text();
        return !GATEWAY_STATUSES.includes(answer.status);
    } catch {
        return false;
    } finally {
        clearInterval(timer);
    }
}

async function probeAggregator() {
    for (;;) {
        await pause(PROBE_EVERY_MS);
        connection.isSilent = !await isAggregatorAnswering();
        showConnection();
    }
}
