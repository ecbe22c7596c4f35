// A job's view, drawn from its report alone. The live page and the saved file both use it.

/**
 * What only one of the two can offer.
 * @typedef {object} JobExtras
 * @property {Child} tabs For the job's instances.
 * @property {(attempt: number) => string} [attemptUrl]
 * @property {Child} [slowOffer]
 * @property {WrongMark[]} [wrongMarks]
 */

/** @param {Verdict} verdict */
const jobTitle = verdict => verdict.job || t("Collected logs");

/**
 * @param {(string | null)[]} instances Null stands for the whole job.
 * @param {string | null} current
 * @param {(instance: string | null) => string} urlOf
 */
function instanceTabs(instances, current, urlOf) {
    return html("nav", { class: "tabs", "aria-label": t("Instances") }, instances.map(instance =>
        html("a", { href: urlOf(instance), "aria-current": instance === current && "page" },
            [instance || t("Whole job")])));
}

/** @param {WrongMark} mark */
const wrongCard = ({ note, by, time }) => html("section", { id: "wrong", class: "card neutral" }, [
    html("h2", {}, [t("This verdict was marked wrong")]),
    note && html("p", {}, [note]),
    aside(dotted([by, t("%s UTC", toSeconds(time)), t("it counts against no device")])),
]);

/** @type {(attempt: number, marks: WrongMark[]) => boolean} */
const isMarkedWrong = (attempt, marks) => marks.some(mark => mark.attempt === attempt);

/** @type {(verdict: string, attempt: number, marks: WrongMark[]) => HTMLElement} */
const verdictBadge = (verdict, attempt, marks) =>
    (isMarkedWrong(attempt, marks) ? badge("neutral", t("marked wrong")) : stateBadge(verdict));

/** @param {Pick<Attempt, "start" | "end" | "running">} attempt */
function attemptLength({ start, end, running }) {
    if (!start) return null;
    if (!running) return end && duration(epochMs(end) - epochMs(start));
    return SAVED_TIME ? t("%s when saved", duration(Math.max(epochMs(SAVED_TIME) - epochMs(start), 0)))
        : sentence(N_("%s so far"), elapsed(start));
}

/** @type {(verdict: Verdict, attemptUrl: JobExtras["attemptUrl"], wrongMarks: WrongMark[]) => Child} */
function attemptCard({ attempts, attempt: current }, attemptUrl, wrongMarks) {
    /** @param {Attempt} attempt */
    const row = ({ attempt, state, summary, ranks, start, end, running }) => [
        attemptUrl && attempt !== current ? html("a", { href: attemptUrl(attempt) }, [t("Attempt %s", attempt)])
            : t(attempt === current ? N_("Attempt %s (shown)") : N_("Attempt %s"), attempt),
        verdictBadge(state, attempt, wrongMarks),
        summary,
        grouped(ranks),
        toSeconds(start || ""),
        attemptLength({ start, end, running }),
    ];
    const titles = [t("Attempt"), t("Verdict"), t("Summary"), t("Ranks"), t("Started"), t("Lasted")];
    return attempts.length > 0 && card("attempts", t("Attempts"), [
        longList("attempts-more", [...attempts].reverse(), 10, shown =>
            [flowingTable(titles, shown.map(row), { long: [2], titled: [3, 5] })]),
    ]);
}

/** @param {Verdict} verdict */
function missingCard({ unheard_nodes: unheard, gaps }) {
    /** @param {Gap} gap */
    const row = ({ node, file, reason, lost }) =>
        [nodeLink(node), file, dotted([reason, lost > 0 && t("%s lost", lost)])];
    return unheard.length + gaps.length > 0 && card("missing", t("Missing evidence"), [
        unheard.length > 0 && html("h3", {}, [t("Not heard from: %s", nodeCount(unheard.length))]),
        longList("unheard", unheard, 32, shown => separated(shown.map(nodeLink), ", ")),
        gaps.length > 0 && longList("gaps", gaps, 10, shown =>
            [flowingTable([t("Node"), t("File"), t("Not read")], shown.map(row), { long: [2] })]),
    ]);
}

/** @type {(report: JobReport, extras: JobExtras) => Child[]} */
function jobView(report, { tabs, attemptUrl, slowOffer = null, wrongMarks = [] }) {
    const verdict = report.Verdict, { attempt, attempts } = verdict;
    const versions = Object.entries(report.Knowledge_Graph.version_info).map(pair => pair.join(" "));
    return [
        html("h1", {}, [jobTitle(verdict)]),
        aside(dotted([
            verdict.job_name || null,
            verdict.owner ? t("owned by %s", verdict.owner) : null,
            verdict.instance && t("Instance %s", verdict.instance),
            ranksOn(verdict.ranks, nodeCount(verdict.nodes.length)),
            attempts.length > 1 && t("attempt %s of %s", attempt, attempts.length),
            SAVED_TIME && t("saved at %s UTC", toSeconds(SAVED_TIME)),
            verdict.provisional && (SAVED_TIME ? t("the job was running then, so the verdict is provisional")
                : t("running, so the verdict is provisional")),
        ])),
        tabs,
        ...wrongMarks.filter(mark => mark.attempt === attempt).map(wrongCard),
        verdictCards(verdict),
        progressCard(verdict),
        stacksCard(verdict),
        samplesCard(verdict),
        waitCard(report),
        timelineCard(verdict),
        faultCard(report.Knowledge_Graph),
        slowCard(report, slowOffer),
        attemptCard(verdict, attemptUrl, wrongMarks),
        missingCard(verdict),
        aside(dotted([`faultd ${report.Version}`, ...versions])),
    ];
}
