// The overview, and search, which is the overview of what matches.

function overviewView() {
    return [
        actionBanner(),
        watch(fetchIncidents, incidents => {
            const title = incidents.length ? counted(incidents.length, N_("%s open incident"), N_("%s open incidents"))
                : t("No open incidents");
            document.title = `${title} \u00b7 faultd`;
            return [html("section", { id: "incidents" }, [html("h1", {}, [title]), incidentList(incidents)])];
        }),
        runningJobsCard(),
        jobsCard("recent", t("Recent jobs"), { state: "ended" }, t("No job has ended yet.")),
        gridCard({}, t("No agent has reported yet. Start `fd-agent` on each node, with this aggregator's address.")),
    ];
}

/** @param {string} text */
function searchView(text) {
    /** @param {Incident} incident */
    const matches = ({ id, job, summary, code, reason, action, places }) =>
        [id, job, summary, code, reason, action, ...places.map(place => place.name)].join("\n").toLowerCase()
            .includes(text.toLowerCase());
    return [
        html("h1", {}, [t("Search for \u201c%s\u201d", text)]),
        watch(async () => (await fetchIncidents()).filter(matches), incidents => [incidentList(incidents)]),
        jobsCard("jobs", t("Jobs"), { q: text },
            t("No job has that in its id, name, owner, nodes, verdict or faults.")),
        gridCard({ q: text }, t("No node has that in its name.")),
    ];
}
