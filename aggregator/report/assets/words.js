// Numbers, times, states and actions as people read them.

/**
 * Marks a message that `counted` or `sentence` translates.
 * @param {string} message
 */
const N_ = message => message;

/** @param {number} count */
const grouped = count => count.toLocaleString(LANGUAGE);

/**
 * A smaller one gets more decimals. A dash stands for what is not known.
 * @param {number | null} value
 */
function amount(value) {
    if (value === null) return "\u2013";
    if (value > 0 && value < 0.01) return "<0.01";
    return value.toLocaleString(LANGUAGE, { maximumFractionDigits: Number(value < 100) + Number(value < 10) });
}

/** @type {(count: number, one: string, many: string, ...values: string[]) => string} The count is the first value. */
const counted = (count, one, many, ...values) => t(count === 1 ? one : many, grouped(count), ...values);

/**
 * Like `t`, with values that may be elements.
 * @param {string} message Of one line.
 * @param {Child[]} values
 */
function sentence(message, ...values) {
    const pieces = t(message, ...[...values.keys()].map(index => `\n${index}\n`)).split("\n");
    return html("span", {}, pieces.map((piece, index) => (index % 2 ? values[Number(piece)] : piece)));
}

/** @type {Record<string, string>} The fixed words of verdicts, alerts, nodes, devices and ports. */
const STATES = {
    healthy: t("healthy"), cancelled: t("cancelled"), undetermined: t("undetermined"), suspected: t("suspected"),
    confirmed: t("confirmed"),
    warning: t("warning"), critical: t("critical"),
    reporting: t("reporting"), silent: t("silent"), awaited: t("awaited"), replayed: t("replayed"),
    faulty: t("faulty"), "port-down": t("port down"), unheard: t("not heard from"), busy: t("busy"), idle: t("idle"),
    up: t("up"), down: t("down"),
    "in-service": t("in service"), suspect: t("suspect"), "out-of-service": t("out of service"),
    maintenance: t("in maintenance"),
};

const VERDICTS = ["confirmed", "suspected", "undetermined", "cancelled", "healthy"];

/** @type {Record<string, Tone>} */
const TONES = {
    healthy: "good", reporting: "good", up: "good", busy: "good", idle: "good", "in-service": "good",
    suspected: "warn", warning: "warn", "port-down": "warn", suspect: "warn",
    confirmed: "bad", critical: "bad", faulty: "bad", silent: "bad", down: "bad", "out-of-service": "bad",
    maintenance: "paused",
};

/** @type {Record<string, string>} */
const ACTIONS = {
    "drain-node": t("Drain the node"),
    "check-network": t("Check the network"),
    "restart-job": t("Restart the job"),
    "fix-job": t("Fix the job"),
    investigate: t("Investigate"),
};

/** @param {string} state */
const toneOf = state => TONES[state] || "unknown";

/** @param {string} state */
const stateWords = state => STATES[state] || state;

/** @param {string} state */
const stateBadge = state => badge(toneOf(state), stateWords(state));

/** @param {string} action */
const actionWords = action => ACTIONS[action] || action;

/** @param {number} count */
const nodeCount = count => counted(count, N_("%s node"), N_("%s nodes"));

/** @param {number} count */
const rankCount = count => counted(count, N_("%s rank"), N_("%s ranks"));

/** @type {(count: number, hosts: string) => string} */
const ranksOn = (count, hosts) => counted(count, N_("%s rank on %s"), N_("%s ranks on %s"), hosts);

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

/** @param {string} time */
const toMinutes = time => toSeconds(time).slice(0, 16);

/** @param {number} ms */
function duration(ms) {
    const seconds = Math.floor(ms / 1000), minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
    if (seconds < 10) return t("%s s", Math.floor(ms / 100) / 10);
    if (minutes < 1) return t("%s s", seconds);
    if (hours < 1) return t("%s min %s s", minutes, seconds % 60);
    return hours < 48 ? t("%s h %s min", hours, minutes % 60) : t("%s days", Math.floor(hours / 24));
}

/** @param {string} time */
function ageWords(time) {
    const ms = Date.now() - epochMs(time), minutes = Math.floor(ms / 60000);
    if (minutes < 1) return t("just now");
    return minutes < 60 ? t("%s min ago", minutes) : t("%s ago", duration(ms));
}

/**
 * How long ago a time of the API was. `refreshAges` keeps it true.
 * @param {string} time
 */
function age(time) {
    return html("time", { datetime: time, title: `${toSeconds(time)} UTC` }, [ageWords(time)]);
}

/** @param {string} time */
const elapsedWords = time => duration(Math.max(Date.now() - epochMs(time), 0));

/**
 * The time since, to the second. It is kept true likewise.
 * @param {string} time
 */
const elapsed = time => html("time", { class: "elapsed", datetime: time }, [elapsedWords(time)]);

/** New text would lose the selection, so a time that is selected waits. */
function refreshAges() {
    const selection = getSelection(), range = selection && !selection.isCollapsed && selection.getRangeAt(0);
    for (const element of document.querySelectorAll("time")) {
        const words = (element.classList.contains("elapsed") ? elapsedWords : ageWords)(element.dateTime);
        if (words !== element.textContent && !(range && range.intersectsNode(element))) element.textContent = words;
    }
}
