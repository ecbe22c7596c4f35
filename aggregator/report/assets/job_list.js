// The list of jobs, with its filters.

/** @type {[string, Query][]} */
const JOB_OUTCOMES = [
    [t("any"), {}],
    [t("failed"), { failed: "1" }],
    ...VERDICTS.map(/** @returns {[string, Query]} */ verdict => [stateWords(verdict), { verdict }]),
];

/** @param {URLSearchParams} parameters */
function jobFilters(parameters) {
    const [user, node] = ["user", "node"].map(id => html("input", { id, size: 12, value: parameters.get(id) || "" }));
    const outcome = html("select", { id: "outcome" }, JOB_OUTCOMES.map(([words, query]) => html("option", {
        selected: Object.entries(query).some(([name, value]) => parameters.get(name) === value),
    }, [words])));
    const days = dayFields(parameters);
    const fields = [field(t("User"), user), field(t("Node"), node), field(t("Outcome"), outcome), ...days.fields];
    return viewForm("filters", fields, () => viewUrl(["jobs"], {
        ...Object.fromEntries(parameters), after: null, failed: null, verdict: null,
        user: user.value.trim(), node: node.value.trim(), ...JOB_OUTCOMES[outcome.selectedIndex][1], ...days.query(),
    }));
}

/** @param {URLSearchParams} parameters Those of /api/v1/jobs. */
function jobListView(parameters) {
    const filters = [...parameters].filter(([name]) => name !== "after")
        .map(pair => html("code", {}, [pair.join("=")]));
    return [
        html("h1", {}, [parameters.has("after") ? t("Older jobs") : t("Jobs")]),
        jobFilters(parameters),
        filters.length > 0 &&
            aside(...separated([...filters, html("a", { href: viewUrl(["jobs"]) }, [t("Clear the filters")])], " ")),
        jobsCard("jobs", t("The newest first"), Object.fromEntries(parameters), t("There is none.")),
    ];
}
