// Search: the incidents, jobs and nodes that show the text, or have it in what the aggregator knows of them.

// The aggregator searches all jobs, but does not know the page's own words. So many are also read as they are drawn.
const JOBS_SEARCHED_AS_DRAWN = 200;

/** @param {string} text */
const comparable = text => text.toLowerCase().replace(/\s+/g, " ");

/** @type {(pieces: Child[], text: string) => boolean} */
const anyHas = (pieces, text) => pieces.some(piece =>
    piece && comparable(typeof piece === "string" ? piece : piece.textContent || "").includes(comparable(text)));

/** @type {(incident: Incident, text: string) => boolean} */
function incidentHas(incident, text) {
    const { summary, code, reason, action, advice, places } = incident;
    return anyHas([summary, code, reason, action, advice, ...places.map(place => place.name)], text) ||
        anyHas([...incidentCard(incident).querySelectorAll("p, h3, dt, dd")], text);
}

/** @type {(tile: Tile, text: string) => boolean} */
const tileHas = ({ name, note, cells }, text) => anyHas([name, note, ...cells.map(cell =>
    (TROUBLE[cell.state] ? cellTitle(name, cell) : stateWords(cell.state)))], text);

/**
 * For the text itself, and for each action and verdict that the page words with it.
 * @param {string} text
 * @returns {Query[]}
 */
const jobQueries = text => [
    { q: text },
    ...Object.keys(ACTIONS).filter(action => anyHas([actionWords(action)], text)).map(action => ({ q: action })),
    ...VERDICTS.filter(verdict => anyHas([stateWords(verdict)], text)).map(verdict => ({ verdict })),
];

/** @type {(text: string, after: string | null) => Promise<JobPage>} */
async function searchJobs(text, after) {
    /** @type {JobPage} */
    const recent = await apiGet(["jobs"], { after, limit: JOBS_SEARCHED_AS_DRAWN });
    const found = recent.jobs.filter(job => anyHas(jobRow(job), text)), limit = jobPageSize(after);
    let hasMore = false;
    // One by one, since an ordinary user may have only a few requests open.
    for (const query of jobQueries(text)) {
        /** @type {JobPage} */
        const page = await apiGet(["jobs"], { ...query, after, limit });
        found.push(...page.jobs);
        hasMore = hasMore || page.next !== null;
    }
    const jobs = [...new Map(found.map(job => [job.serial, job])).values()]
        .sort((a, b) => Number(b.serial) - Number(a.serial));
    return { jobs: jobs.slice(0, limit), next: hasMore || jobs.length > limit ? jobs[limit - 1].serial : null };
}

/** @type {(text: string, after: string | null) => Child[]} With `after`, only the older jobs. */
const searchView = (text, after) => [
    html("h1", {}, [t("Search for \u201c%s\u201d", text)]),
    !after && watch(async () => (await fetchIncidents()).filter(incident => incidentHas(incident, text)),
        incidents => [incidentList(incidents)]),
    jobPageCard("jobs", after ? t("Older jobs") : t("Jobs"), () => searchJobs(text, after),
        next => viewUrl(["search"], { q: text, after: next }),
        t("No job has that in its id, name, owner, nodes, verdict, action or faults.")),
    !after && gridCard(tile => tileHas(tile, text), t("No node has that in its name or its state.")),
];
