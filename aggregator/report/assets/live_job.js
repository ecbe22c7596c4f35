// Fetches the report for a job's view, asking as little of the aggregator as it can.

const SLOWNESS_EVERY_MS = 30000;
// A larger job's report can be tens of megabytes, and looking for slowness takes a diagnosis of seconds.
const SMALL_JOB_RANKS = 1024;

/** @typedef {JobReport & {wrongMarks: WrongMark[]}} LiveReport */

class ReportLoader {
    /**
     * @param {string} id
     * @param {URLSearchParams} parameters
     */
    constructor(id, parameters) {
        this.id = id;
        this.parameters = parameters;
        /** @type {{job: string, report: LiveReport} | null} The latest report, and how the job stood then. */
        this.held = null;
        this.slowness = { sections: {}, fetchedMs: -Infinity };
    }

    /**
     * In a large job it does not hold up the first verdict, and waits to be asked for once the job has ended.
     * @param {Job} job
     */
    isSlownessDue(job) {
        const wanted = job.ranks <= SMALL_JOB_RANKS || this.parameters.has("performance") ||
            (job.state === "running" && this.held !== null);
        return wanted && performance.now() - this.slowness.fetchedMs > SLOWNESS_EVERY_MS;
    }

    /**
     * @param {Job} job
     * @returns {Promise<JobReport>}
     */
    async fetchReport(job) {
        const attempt = this.parameters.get("attempt"), withSlowness = this.isSlownessDue(job);
        const report = await apiGet(["jobs", this.id, "report"], {
            // The latest attempt's report is ready made, but only for those who do not name the attempt.
            attempt: attempt === String(job.attempt) ? null : attempt,
            instance: this.parameters.get("instance"),
            performance: withSlowness ? 1 : null,
            brief: job.ranks > SMALL_JOB_RANKS ? 1 : null,
        });
        if (withSlowness) {
            const sections = { Node_Anomaly: report.Node_Anomaly, Net_Congestion: report.Net_Congestion };
            this.slowness = { sections, fetchedMs: performance.now() };
        }
        return { ...this.slowness.sections, ...report };
    }

    async load() {
        /** @type {Job} */
        const job = await apiGet(["jobs", this.id]);
        const standing = JSON.stringify(job), settled = job.state === "ended" && job.ranks > SMALL_JOB_RANKS;
        if (settled && this.held && this.held.job === standing) return this.held.report;
        const report = { ...await this.fetchReport(job), wrongMarks: job.marked_wrong };
        this.held = { job: standing, report };
        return report;
    }
}

/** @type {(id: string, parameters: URLSearchParams) => Child[]} */
function liveJobView(id, parameters) {
    /** @param {Query} changes */
    const url = changes => viewUrl(["job", id], { ...Object.fromEntries(parameters), ...changes });
    const loader = new ReportLoader(id, parameters);
    return [watch(() => loader.load(), report => {
        const { instances = [], instance: current } = report.Verdict;
        return jobView(report, {
            tabs: instances.length > 0 && instanceTabs([null, ...instances], current, instance => url({ instance })),
            attemptUrl: attempt => url({ attempt }),
            wrongMarks: report.wrongMarks,
            slowOffer: html("a", { href: url({ performance: 1 }) },
                [t("Look for throttling, preemption and congestion")]),
        });
    })];
}
