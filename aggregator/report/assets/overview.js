// The overview.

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
        gridCard(() => true,
            t("No agent has reported yet. Start `fd-agent` on each node, with this aggregator's address.")),
    ];
}
