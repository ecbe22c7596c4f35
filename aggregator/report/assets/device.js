// The views of one device and of one node.

/** @type {(node: string, device: number | null) => HTMLElement} */
function incidentsAt(node, device) {
    /** @param {Place} place */
    const isHere = place => place.node === node && (device === null || [null, device].includes(place.device));
    return watch(async () => (await fetchIncidents()).filter(incident => incident.places.some(isHere)),
        incidents => [incidentList(incidents)]);
}

/** @param {FullNode} node */
const agentState = ({ state, last_heard: heard }) => html("span", {}, [stateBadge(state), " ", heard &&
    (state === "silent" ? sentence(N_("for %s"), elapsed(heard)) : sentence(N_("last heard %s"), age(heard)))]);

/** @param {Device} device */
const portState = ({ port, port_since: since }) =>
    port && html("span", {}, [stateBadge(port), " ", since && t("since %s UTC", toSeconds(since))]);

/** @param {FullNode | Device} part */
const standingFault = ({ fault, action }) => fault && html("span", {}, [`${fault} `, action && actionLine(action, "")]);

/** @type {(node: FullNode, history: NodeHistory, number: number) => HTMLElement} */
function deviceCard(node, history, number) {
    const device = node.devices.find(each => each.device === number), state = device && deviceState(node, device);
    return card("state", t("Now"), [factList([
        [t("Device"), device ? null : t("Nothing is known of a device with this number.")],
        [t("State"), state && state !== device.service ? stateBadge(state) : null],
        [t("Service"), device ? serviceState(device) : null],
        [t("Maintenance"), maintenanceWords(node)],
        [t("Fault"), device ? standingFault(device) || standingFault(node) : null],
        [t("Next"), nextSteps(node, blamedCards(history).filter(each => each === number))],
        [t("Job"), device && device.job ? jobLink(device.job) : null],
        [t("Port"), device ? portState(device) : null],
        [t("Serial number"), device ? device.serial : null],
        [t("Node"), html("span", {}, [nodeLink(node.name), " ", stateBadge(node.service), " ", agentState(node)])],
    ])]);
}

/** @param {LinkChange[]} changes The newest first. */
function linkCard(changes) {
    const rows = changes.map(({ time, port }, index) => [
        toSeconds(time), stateBadge(port),
        index ? duration(Math.max(epochMs(changes[index - 1].time) - epochMs(time), 0)) : t("until now"),
    ]);
    const outages = changes.filter(change => change.port === "down").length;
    return card("links", t("Link history"), rows.length ? [
        aside(counted(outages, N_("%s outage on record."), N_("%s outages on record."))),
        longList("links-more", rows, 10, shown => [table([t("Time (UTC)"), t("Link"), t("Lasted")], shown)]),
    ] : [aside(t("No change of this link is on record."))]);
}

/** @param {PfcHistory} history */
function pfcCard({ threshold, period_s: periodS, periods }) {
    if (!periods.length)
        return card("pfc", t("PFC share"), [aside(t("No traffic has been measured on this port."))]);
    const steps = periods.map(({ start, mean }) =>
        ({ startMs: epochMs(start), endMs: epochMs(start) + periodS * 1000, value: mean, flagged: mean > threshold }));
    const latest = periods[periods.length - 1];
    return card("pfc", t("PFC share"), [
        html("p", {}, [
            latest.mean > threshold ? badge("warn", t("over the limit")) : badge("good", t("within the limit")),
            " ",
            t("%s in the %s minutes from %s UTC. The worst single sample on record is %s.", percent(latest.mean),
                periodS / 60, toSeconds(latest.start), percent(Math.max(...periods.map(period => period.peak)))),
        ]),
        drawPlot({ ...MEASURES.pfc_share, steps, limit: threshold, flagLegend: t("underlined: over the limit") }),
    ]);
}

/** @type {(name: string, device: number) => Child[]} */
function deviceView(name, device) {
    /** @type {() => Promise<[FullNode, NodeHistory, LinkChange[], PfcHistory]>} */
    const load = () => Promise.all([
        apiGet(["nodes", name]),
        apiGet(["nodes", name, "history"]),
        apiList(["nodes", name, "links"], "changes", { device }),
        apiGet(["nodes", name, "pfc"], { device }),
    ]);
    return [
        html("h1", {}, [`${name} device-${device}`]),
        incidentsAt(name, device),
        watch(load, ([node, history, changes, pfc]) => [
            deviceCard(node, history, device), ...historyCards(name, history, device), linkCard(changes), pfcCard(pfc),
        ]),
        jobsCard("blames", t("Jobs that blamed it"), { blamed: name, device }, t("No stored job has blamed it.")),
    ];
}

/** @type {(node: FullNode, history: NodeHistory) => Child[]} */
function nodeCards(node, history) {
    const rows = node.devices.map(device => [
        placeLink({ name: `device-${device.device}`, node: node.name, device: device.device }),
        stateBadge(deviceState(node, device)),
        serviceBadges(device),
        device.job && jobLink(device.job),
        portState(device),
        device.blamed_in.length > 0 && counted(device.blamed_in.length, N_("%s job"), N_("%s jobs")),
        standingFault(device),
    ]);
    return [
        card("state", t("Now"), [factList([
            [t("Service"), serviceState(node)],
            [t("Maintenance"), maintenanceWords(node)],
            [t("Next"), nextSteps(node, blamedCards(history))],
            [t("Agent"), agentState(node)],
            [t("Version"), node.agent_version],
            [t("Fault"), standingFault(node)],
            [t("Not read"), node.driver_gap],
            [t("Jobs"), node.jobs.length > 0 && html("span", {}, separated(node.jobs.map(id => jobLink(id)), ", "))],
        ])]),
        card("devices", t("Devices"), [rows.length
            ? flowingTable([t("Device"), t("State"), t("Service"), t("Job"), t("Port"), t("Blamed by"), t("Fault")],
                rows, { long: [6], titled: [2, 3, 4, 5] })
            : aside(t("None is known."))]),
    ];
}

/** @param {string} name */
function nodeView(name) {
    /** @type {() => Promise<[FullNode, NodeHistory]>} */
    const load = () => Promise.all([apiGet(["nodes", name]), apiGet(["nodes", name, "history"])]);
    return [
        html("h1", {}, [name]),
        incidentsAt(name, null),
        watch(load, ([node, history]) => [...nodeCards(node, history), ...historyCards(name, history, null)]),
        jobsCard("blames", t("Jobs that blamed it"), { blamed: name }, t("No stored job has blamed it.")),
        html("a", { href: viewUrl(["jobs"], { node: name }) }, [t("All jobs that ran on it")]),
    ];
}
