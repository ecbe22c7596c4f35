// Lists of incidents and of jobs, as several views show them.

const JOBS_PER_PAGE = 20;

/** @param {Incident} incident */
function incidentUrl({ job, attempt, places: [first] }) {
    if (job) return viewUrl(["job", job], { attempt });
    return first && first.node ? placeUrl(first.node, first.device) : viewUrl([]);
}

/** @param {Incident} incident */
function incidentCard(incident) {
    const { id, severity, job, places, silenced_until: silenced } = incident;
    return html("article", { class: `card incident ${toneOf(severity)}` }, [
        aside(stateBadge(severity), " ", ...separated([
            job ? sentence(incident.job_ended ? N_("job %s (ended)") : N_("job %s"), jobLink(job)) : t("no job"),
            stateWords(incident.verdict),
            sentence(N_("opened %s"), age(incident.opened)),
            incident.acknowledged && t("acknowledged"),
            silenced && t("silenced until %s UTC", toSeconds(silenced)),
            t("alert %s", id),
        ], " \u00b7 ")),
        html("h3", {}, [html("a", { href: incidentUrl(incident) }, [incident.summary])]),
        factList([
            [incident.verdict === "confirmed" ? t("Culprit") : t("Suspect"),
                places.length > 0 && placeList(`incident-${id}`, places)],
            [t("Action"), actionLine(incident.action, incident.advice)],
        ]),
    ]);
}

/** @param {Incident[]} incidents */
const incidentList = incidents => longList("incidents-more", incidents, 5, shown => shown.map(incidentCard));

/** @param {Job} job */
function jobCell({ id, name, owner }) {
    const known = dotted([name, owner]);
    return html("div", {}, [jobLink(id), known && aside(known)]);
}

/** @param {Job} job */
function summaryCell({ id, attempt, summary, failed_attempts: failed }) {
    const earlier = failed.slice(-1).map(last => {
        const href = viewUrl(["job", id], { attempt: last.attempt }), others = failed.length - 1;
        const link = html("a", { href }, [t("Attempt %s failed", last.attempt)]);
        if (!others) return aside(sentence(N_("%s: %s"), link, last.summary));
        const message = others === 1 ? N_("%s, after %s other: %s") : N_("%s, after %s others: %s");
        return aside(sentence(message, link, grouped(others), last.summary));
    });
    return html("div", {}, [dotted([attempt > 1 && t("Attempt %s", attempt), summary]), ...earlier]);
}

/** @param {Job[]} jobs */
const jobTable = jobs => html("div", { class: "jobs" }, [
    table([t("Job"), t("Verdict"), t("Summary"), t("Action"), t("Ranks"), t("When")], jobs.map(job => [
        jobCell(job),
        job.tentative ? badge("unknown", t("tentative")) : verdictBadge(job.verdict, job.attempt, job.marked_wrong),
        summaryCell(job),
        job.action && !isMarkedWrong(job.attempt, job.marked_wrong) && actionWords(job.action),
        grouped(job.ranks),
        sentence(job.ended ? N_("ended %s") : N_("started %s"), age(job.ended || job.started)),
    ])),
]);

/**
 * The newest jobs that match, with a link to the view of all of them.
 * @param {string} id
 * @param {string} title
 * @param {Query} query For /api/v1/jobs.
 * @param {string} none What to say if there is none.
 */
function jobsCard(id, title, query, none) {
    /** @type {() => Promise<{jobs: Job[], next: string | null}>} */
    const load = () => apiGet(["jobs"], { ...query, limit: query.after ? 5 * JOBS_PER_PAGE : JOBS_PER_PAGE });
    return watch(load, ({ jobs, next }) => [card(id, title, [
        jobs.length ? jobTable(jobs) : aside(none),
        next && html("a", { class: "more", href: viewUrl(["jobs"], { ...query, after: next }) }, [t("Older jobs")]),
    ])]);
}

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
