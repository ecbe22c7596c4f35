// Chooses the view: by the URL on the aggregator's page, and among the reports of a saved file.

const AGE_REFRESH_MS = 1000;

const viewHolder = html("div", { id: "view", tabindex: -1 });

const sectionLinks = Object.entries({ jobs: t("Jobs"), fleet: t("Fleet"), actions: t("Actions") })
    .map(([kind, words]) => html("a", { href: viewUrl([kind]) }, [words]));

const searchField = html("input", {
    id: "search", type: "search", placeholder: t("Search by job, node or fault"),
    "aria-label": t("Search by job, node or fault"),
});

/** @returns {Child[]} */
function routedView() {
    const { segments: [kind, name, device], parameters } = currentRoute();
    const text = (parameters.get("q") || "").trim();
    if (kind === "job" && name) return liveJobView(name, parameters);
    if (kind === "device" && /^\d+$/.test(device)) return deviceView(name, Number(device));
    if (kind === "node" && name) return nodeView(name);
    if (kind === "jobs") return jobListView(parameters);
    if (kind === "fleet") return fleetView(parameters);
    if (kind === "actions") return actionsView(parameters);
    if (kind === "search" && text) return searchView(text, parameters.get("after"));
    if (kind === "search" || !kind) return overviewView();
    return [refusal(t("No such view"), t("The address may have been cut short."))];
}

function searchForm() {
    /** @param {Event} event */
    const submit = event => {
        event.preventDefault();
        location.hash = viewUrl(["search"], { q: searchField.value.trim() });
    };
    addEventListener("keydown", event => {
        if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
        event.preventDefault();
        searchField.select();
        searchField.focus();
    });
    return html("form", { role: "search", submit }, [searchField, html("button", {}, [t("Search")])]);
}

const signOutButton = html("button", {
    id: "forget-token",
    click: () => {
        forgetToken();
        changeView(showLive);
    },
}, [t("Forget token")]);

function askForToken() {
    const refused = Boolean(storedToken());
    stopWatching();
    forgetToken();
    signOutButton.hidden = true;
    const token = html("input", { id: "token", type: "password", required: true, pattern: "[ -~]+" });
    const lasting = html("input", { id: "lasting", type: "checkbox" });
    /** @param {Event} event */
    const submit = event => {
        event.preventDefault();
        storeToken(token.value.trim(), lasting.checked);
        changeView(showLive);
    };
    show(viewHolder, [html("form", { class: "card", submit }, [
        html("h1", {}, [t("This aggregator needs its read token")]),
        aside(...prose(t("It is in the file `read.token` of the aggregator's trust folder."))),
        refused && html("p", { role: "alert" }, [badge("bad", t("That token was refused"))]),
        html("div", { class: "controls" }, [
            html("label", { class: "field" }, [html("span", {}, [t("Read token")]), token]),
            html("label", {}, [lasting, " ", t("Remember it in this browser")]),
            html("button", {}, [t("Open")]),
        ]),
    ])]);
    token.focus();
}

function showLive() {
    stopWatching();
    signOutButton.hidden = !storedToken();
    const { segments: [kind, ...names], parameters } = currentRoute();
    searchField.value = kind === "search" && parameters.get("q") || "";
    const section = sectionLinks.find(link => link.hash === viewUrl([kind]));
    for (const link of sectionLinks) link.setAttribute("aria-current", link === section ? "page" : "false");
    document.title = dotted([section ? section.text : names.join(" device-"), "faultd"]);
    show(viewHolder, routedView());
    return Promise.all(watched.firstDrawings);
}

/** @param {JobReport[]} reports */
function showSaved(reports) {
    const instances = reports.map(report => report.Verdict.instance);
    const report = reports[instances.indexOf(currentRoute().parameters.get("instance"))] || reports[0];
    document.title = dotted([jobTitle(report.Verdict), "faultd"]);
    show(viewHolder, jobView(report, {
        tabs: reports.length > 1 && instanceTabs(instances, report.Verdict.instance, instance =>
            viewUrl([], { instance })),
    }));
}

function startPage() {
    const showView = () => changeView(SAVED_REPORTS ? () => showSaved(SAVED_REPORTS) : showLive);
    if (!SAVED_REPORTS) {
        const home = html("a", { class: "home", href: viewUrl([]) }, ["faultd"]);
        const sections = html("nav", { class: "tabs" }, sectionLinks);
        pageRoot().append(html("header", {}, [home, sections, searchForm(), signOutButton]), connectionBanner);
        addEventListener("unauthorized", askForToken);
        setInterval(refreshAges, AGE_REFRESH_MS);
        // The browser would scroll before the view has loaded.
        history.scrollRestoration = "manual";
        probeAggregator();
    }
    pageRoot().append(viewHolder);
    addEventListener("hashchange", () => {
        showView();
        viewHolder.focus({ preventScroll: true });
    });
    showView();
}

startPage();
