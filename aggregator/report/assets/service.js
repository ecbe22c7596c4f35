// The life cycle of a node or a device: how it stands, what to run next, and its record.

/** @type {Record<string, string>} */
const SOURCES = { driver: t("the driver"), log: t("a job's log"), replay: t("replayed logs") };

/** @type {Record<string, string>} Why a failure counts against no hardware. */
const EXCUSES = {
    "marked-wrong": t("Not counted: marked wrong"),
    maintenance: t("Not counted: during maintenance"),
    widespread: t("Not counted: many nodes failed at once"),
};

/** @param {number | null} device */
const partName = device => (device === null ? t("the server") : `device-${device}`);

/** @type {(node: string, device: number | null) => HTMLElement} */
const partLink = (node, device) =>
    placeLink({ name: partName(device), node: device === null ? null : node, device });

/** @param {{service: string, repeat_offender?: boolean}} part */
const serviceBadges = ({ service, repeat_offender: repeats }) =>
    html("span", {}, separated([stateBadge(service), Boolean(repeats) && badge("warn", t("repeat offender"))], " "));

/** @param {FullNode | Device} part */
function serviceState(part) {
    const { service, service_since: since, service_reason: reason, fault } = part, away = service !== "in-service";
    return html("div", {}, [
        serviceBadges(part), " ", away && since && t("since %s UTC", toSeconds(since)),
        away && reason && reason !== fault && html("p", {}, [reason]),
    ]);
}

/** @param {FullNode} node */
const maintenanceWords = ({ service, maintenance_until: until, maintenance_note: note }) =>
    service === "maintenance" && dotted([until && t("until %s UTC", toSeconds(until)), note]);

/**
 * An agent chooses its node's name, and a reader pastes it into a shell.
 * @param {string} word
 */
const shellWord = word => (/^[\w.:-]+$/.test(word) ? word : ["'", word.split("'").join("'\\''"), "'"].join(""));

/**
 * A device also takes on the state of its server, which is nothing against the card.
 * @param {NodeHistory} history
 */
const blamedCards = ({ periods }) =>
    periods.flatMap(({ device, until }) => (device === null || until ? [] : [device])).sort((a, b) => a - b);

/**
 * The commands that bring it back. Nothing for what is in service.
 * @param {FullNode} node
 * @param {number[]} cards The devices that may have to be changed.
 */
function nextSteps(node, cards) {
    if (node.service === "in-service") return null;
    const name = shellWord(node.name);
    /** @type {(command: string, purpose: string) => HTMLElement} */
    const step = (command, purpose) =>
        html("li", {}, [html("code", {}, [command]), " ", html("small", {}, [purpose])]);
    return html("ul", { class: "commands" }, [
        step(`fdctl node check ${name}`, t("has the agent look at it now")),
        step(`fdctl node release ${name}`, t("puts it back in service, if the check passes")),
        ...cards.map(device => step(`fdctl device replaced ${name} ${device}`, t("after a change of card"))),
    ]);
}

/** @type {(failure: Failure, place: Child) => HTMLElement} */
function failureEntry({ time, job, attempt, user, verdict, code, summary, evidence, source, excuse, note }, place) {
    const origin = job && jobLink(job, attempt);
    return html("li", { class: Boolean(excuse) && "excused" }, [
        aside(excuse ? badge("neutral", EXCUSES[excuse] || excuse) : stateBadge(verdict), " ", ...separated([
            t("%s UTC", toSeconds(time)), place, origin ? sentence(N_("job %s"), origin) : t("no job"),
            user && t("owned by %s", user), code, t("from %s", SOURCES[source] || source),
        ], " \u00b7 ")),
        html("p", {}, [summary]),
        note && html("p", {}, [t("Note: %s", note)]),
        evidence && keyLog(evidence, []),
    ]);
}

/**
 * The newest first.
 * @param {string} id
 * @param {CardRecord[]} records
 * @param {string | null} node Given where each failure is to name its device.
 */
function failureList(id, records, node) {
    const entries = records.flatMap(({ device, failures }) => failures.map(failure => ({ device, failure })))
        .sort((a, b) => epochMs(b.failure.time) - epochMs(a.failure.time));
    if (!entries.length) return aside(t("No failure is on record."));
    return longList(id, entries, 5, shown => [html("ul", { class: "failures" },
        shown.map(({ device, failure }) => failureEntry(failure, node && partLink(node, device))))]);
}

/** @type {(record: CardRecord, index: number) => HTMLElement} */
function earlierCard(record, index) {
    const id = `earlier-${index}`, { device, serial, retired, failures } = record;
    return fold(id, [dotted([
        partName(device), serial && t("serial number %s", serial), t("replaced %s UTC", toSeconds(retired || "")),
        counted(failures.length, N_("%s failure"), N_("%s failures")),
    ])], () => [failureList(`${id}-more`, [record], null)]);
}

/** @type {(node: string, periods: ServicePeriod[]) => Child} */
function periodCard(node, periods) {
    /** @param {ServicePeriod} period */
    const row = ({ device, service, from, until, reason, ended_by: endedBy }) => [
        toSeconds(from), partLink(node, device), stateBadge(service),
        until && epochMs(until) <= Date.now() ? duration(epochMs(until) - epochMs(from)) : t("until now"),
        reason, endedBy,
    ];
    const titles = [t("From (UTC)"), t("Device"), t("State"), t("Lasted"), t("Reason"), t("Ended by")];
    const newestFirst = [...periods].sort((a, b) => epochMs(b.from) - epochMs(a.from));
    return periods.length > 0 && card("periods", t("Periods not in service"), [
        longList("periods-more", newestFirst, 10, shown =>
            [flowingTable(titles, shown.map(row), { long: [4], titled: [3, 5] })]),
    ]);
}

/**
 * @param {string} node
 * @param {NodeHistory} history
 * @param {number | null} device Null for the whole node.
 * @returns {Child[]}
 */
function historyCards(node, history, device) {
    const records = history.records.filter(record => device === null || record.device === device);
    const present = records.filter(record => !record.retired), earlier = records.filter(record => record.retired);
    const offenders = present.filter(record => record.repeat_offender).map(record => partName(record.device));
    return [
        card("failures", t("Failures on record"), [
            offenders.length > 0 && html("p", {}, [
                badge("warn", t("repeat offender")), " ",
                t("Different jobs keep failing on %s. The evidence is below.", offenders.join(", ")),
            ]),
            failureList("failures-more", present, device === null ? node : null),
            earlier.length > 0 && html("h3", {}, [t("Earlier cards")]),
            ...earlier.map(earlierCard),
        ]),
        periodCard(node, history.periods.filter(period => device === null || [null, device].includes(period.device))),
    ];
}
