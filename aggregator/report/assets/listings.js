// Lists of incidents and of jobs, as several views show them.

const JOBS_PER_PAGE = 20;

/** @param {Incident} incident */
function incidentCard(incident) {
    const { id, severity, job, places, silenced_until: silenced, url } = incident;
    // The view that its alerts link to: the very run and attempt.
    const href = url.slice(url.lastIndexOf("#"));
    return html("article", { class: `card incident ${toneOf(severity)}` }, [
        aside(stateBadge(severity), " ", ...separated([
            job ? sentence(incident.job_ended ? N_("job %s (ended)") : N_("job %s"), html("a", { href }, [job]))
                : t("no job"),
            stateWords(incident.verdict),
            sentence(N_("opened %s"), age(incident.opened)),
            incident.acknowledged && t("acknowledged"),
            silenced && t("silenced until %s UTC", toSeconds(silenced)),
            t("alert %s", id),
        ], " \u00b7 ")),
        html("h3", {}, [html("a", { href }, [incident.summary])]),
        factList([
            [incident.verdict === "confirmed" ? t("Culprit") : t("Suspect"),
                places.length > 0 && placeList(`incident-${id}`, places)],
            [t("Action"), actionLine(incident.action, incident.advice)],
        ]),
    ]);
}

/** @param {Incident[]} incidents */
const incidentList = incidents => longList("incidents-more", incidents, 5, shown => shown.map(incidentCard));

/** @type {(job: Job, attempt: number | null) => HTMLElement} */
function jobCell({ id, name, owner }, attempt) {
    const known = dotted([name, owner]);
    return html("div", {}, [jobLink(id, attempt), known && aside(known)]);
}

/** @type {(id: string, shown: PastAttempt, failed: PastAttempt[], attempts: number) => HTMLElement} */
function summaryCell(id, { attempt, summary }, failed, attempts) {
    const earlier = failed.slice(-1).map(last => {
        const href = viewUrl(["job", id], { attempt: last.attempt }), others = failed.length - 1;
        const link = html("a", { href }, [t("Attempt %s failed", last.attempt)]);
        if (!others) return aside(sentence(N_("%s: %s"), link, last.summary));
        const message = others === 1 ? N_("%s, after %s other: %s") : N_("%s, after %s others: %s");
        return aside(sentence(message, link, grouped(others), last.summary));
    });
    const number = attempt < attempts ? t("Attempt %s of %s", attempt, attempts) : t("Attempt %s", attempt);
    return html("div", {}, [dotted([attempts > 1 && number, summary]), ...earlier]);
}

/**
 * Among the jobs that blamed a node or a device, a row is about the last attempt that did. Else it is about the latest.
 * @param {Job} job
 * @returns {Child[]}
 */
function jobRow(job) {
    const [blaming, ...blamedEarlier] = job.blaming_attempts || [], shown = blaming || job;
    return [
        jobCell(job, blaming ? blaming.attempt : null),
        job.tentative && !blaming ? badge("unknown", t("tentative"))
            : verdictBadge(shown.verdict, shown.attempt, job.marked_wrong),
        summaryCell(job.id, shown, blaming ? blamedEarlier.reverse() : job.failed_attempts, job.attempt),
        shown.attempt === job.attempt && job.action && !isMarkedWrong(job.attempt, job.marked_wrong) &&
            actionWords(job.action),
        grouped(job.ranks),
        sentence(job.ended ? N_("ended %s") : N_("started %s"), age(job.ended || job.started)),
    ];
}

/** @param {Job[]} jobs */
const jobTable = jobs => html("div", { class: "jobs" }, [
    flowingTable([t("Job"), t("Verdict"), t("Summary"), t("Action"), t("Ranks"), t("When")], jobs.map(jobRow),
        { long: [2] }),
]);

/** @param {Query[string]} after Pages after the first are longer. */
const jobPageSize = after => (after ? 5 * JOBS_PER_PAGE : JOBS_PER_PAGE);

/**
 * @param {string} id
 * @param {string} title
 * @param {() => Promise<JobPage>} load
 * @param {(next: string) => string} olderUrl
 * @param {string} none What to say if there is no job.
 */
const jobPageCard = (id, title, load, olderUrl, none) => watch(load, ({ jobs, next }) => [card(id, title, [
    jobs.length ? jobTable(jobs) : aside(none),
    next && html("a", { class: "more", href: olderUrl(next) }, [t("Older jobs")]),
])]);

/** @type {(id: string, title: string, query: Query, none: string) => HTMLElement} For a query of /api/v1/jobs. */
const jobsCard = (id, title, query, none) => jobPageCard(id, title,
    () => apiGet(["jobs"], { ...query, limit: jobPageSize(query.after) }),
    after => viewUrl(["jobs"], { ...query, after }), none);

/** @type {Record<string, number>} */
const VERDICT_WEIGHTS = { confirmed: 3, suspected: 2, undetermined: 1 };

/** All of them, so that an old job in trouble comes before new and healthy ones. */
function runningJobsCard() {
    /** @param {Job} job */
    const weight = job => VERDICT_WEIGHTS[job.verdict] || 0;
    /** @type {() => Promise<Job[]>} */
    const load = async () => (await apiList(["jobs"], "jobs", { state: "running" }))
        .sort((a, b) => weight(b) - weight(a));
    return watch(load, jobs => [card("running", t("Running jobs"), [
        jobs.length ? longList("running-more", jobs, JOBS_PER_PAGE, shown => [jobTable(shown)])
            : aside(t("No job is running.")),
    ])]);
}
