// A job's view, drawn from its report alone. The live page and the saved file both use it.

/**
 * What only one of the two can offer.
 * @typedef {object} JobExtras
 * @property {Child} tabs For the job's instances.
 * @property {(attempt: number) => string} [attemptUrl]
 * @property {Child} [slowOffer]
 */

/** @param {Verdict} verdict */
const jobTitle = verdict => verdict.job || "Collected logs";

/**
 * @param {(string | null)[]} instances Null stands for the whole job.
 * @param {string | null} current
 * @param {(instance: string | null) => string} urlOf
 */
function instanceTabs(instances, current, urlOf) {
    return html("nav", { class: "tabs", "aria-label": "Instances" }, instances.map(instance =>
        html("a", { href: urlOf(instance), "aria-current": instance === current && "page" }, [instance || "Whole job"])
    ));
}

/** @type {(verdict: Verdict, attemptUrl: JobExtras["attemptUrl"]) => Child} */
function attemptCard({ attempts, attempt: current }, attemptUrl) {
    /** @param {Attempt} attempt */
    const row = ({ attempt, state, summary, ranks, start, end }) => [
        attemptUrl && attempt !== current ? html("a", { href: attemptUrl(attempt) }, [`Attempt ${attempt}`])
            : `Attempt ${attempt}${attempt === current ? " (shown)" : ""}`,
        stateBadge(state),
        summary,
        ranks.toLocaleString("en"),
        toSeconds(start || ""),
        start && end && duration(epochMs(end) - epochMs(start)),
    ];
    return attempts.length > 0 && card("attempts", "Attempts", [
        longList("attempts-more", [...attempts].reverse(), 10, shown =>
            [table(["Attempt", "Verdict", "Summary", "Ranks", "Started", "Lasted"], shown.map(row))]),
    ]);
}

/** @param {Verdict} verdict */
function missingCard({ unheard_nodes: unheard, gaps }) {
    /** @param {Gap} gap */
    const row = ({ node, file, reason, lost }) => [nodeLink(node), file, dotted([reason, lost > 0 && `${lost} lost`])];
    return unheard.length + gaps.length > 0 && card("missing", "Missing evidence", [
        unheard.length > 0 && html("h3", {}, [`Not heard from: ${counted(unheard.length, "node")}`]),
        longList("unheard", unheard, 32, shown => separated(shown.map(nodeLink), ", ")),
        gaps.length > 0 && longList("gaps", gaps, 10, shown => [table(["Node", "File", "Not read"], shown.map(row))]),
    ]);
}

/** @type {(report: JobReport, extras: JobExtras) => Child[]} */
function jobView(report, { tabs, attemptUrl, slowOffer = null }) {
    const verdict = report.Verdict, { attempt, attempts } = verdict;
    const versions = Object.entries(report.Knowledge_Graph.version_info).map(pair => pair.join(" "));
    return [
        html("h1", {}, [jobTitle(verdict)]),
        aside(dotted([
            verdict.job_name || null,
            verdict.owner ? `owned by ${verdict.owner}` : null,
            verdict.instance && `Instance ${verdict.instance}`,
            `${counted(verdict.ranks, "rank")} on ${counted(verdict.nodes.length, "node")}`,
            attempts.length > 1 && `attempt ${attempt} of ${attempts.length}`,
            verdict.provisional && "running, so the verdict is provisional",
        ])),
        tabs,
        verdictCards(verdict),
        waitCard(report),
        timelineCard(verdict),
        faultCard(report.Knowledge_Graph),
        slowCard(report, slowOffer),
        attemptCard(verdict, attemptUrl),
        missingCard(verdict),
        aside(dotted([`faultd ${report.Version}`, ...versions])),
    ];
}
