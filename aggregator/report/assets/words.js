// Numbers, times, states and actions as people read them.

/** @type {Record<string, Tone>} */
const TONES = {
    healthy: "good", reporting: "good", up: "good", busy: "good", idle: "good",
    suspected: "warn", warning: "warn", "port-down": "warn",
    confirmed: "bad", critical: "bad", faulty: "bad", silent: "bad", down: "bad",
};

/** @type {Record<string, string>} */
const ACTIONS = {
    "drain-node": "Drain the node",
    "check-network": "Check the network",
    "restart-job": "Restart the job",
    "fix-job": "Fix the job",
    investigate: "Investigate",
};

/** @param {string} state */
const toneOf = state => TONES[state] || "unknown";

/** @param {string} state */
const stateBadge = state => badge(toneOf(state), state);

/** @param {string} action */
const actionWords = action => ACTIONS[action] || action;

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} share */
const percent = share => `${Number((share * 100).toPrecision(3))}%`;

/** @param {(string | false | null | undefined)[]} facts */
const dotted = facts => facts.filter(Boolean).join(" \u00b7 ");

const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/**
 * A time of the API or of a report. The latter has no zone, and counts as UTC so that it is shown as it was written.
 * @param {string} time
 */
const epochMs = time => Date.parse(`${time.replace(" ", "T").replace("Z", "")}Z`);

/** @param {string} time */
const toSeconds = time => time.slice(0, 19).replace("T", " ");

/** @param {number} ms */
function duration(ms) {
    const seconds = Math.floor(ms / 1000), minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
    if (seconds < 10) return `${Math.floor(ms / 100) / 10} s`;
    if (minutes < 1) return `${seconds} s`;
    if (hours < 1) return `${minutes} min ${seconds % 60} s`;
    return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

/** @param {string} time */
function ageWords(time) {
    const ms = Date.now() - epochMs(time);
    return ms < 60000 ? "just now" : `${duration(ms).replace(/ \d+ s$/, "")} ago`;
}

/**
 * How long ago a time of the API was. `refreshAges` keeps it true.
 * @param {string} time
 */
function age(time) {
    return html("time", { datetime: time, title: `${toSeconds(time)} UTC` }, [ageWords(time)]);
}

function refreshAges() {
    for (const element of document.querySelectorAll("time")) element.textContent = ageWords(element.dateTime);
}
