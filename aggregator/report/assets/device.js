// The views of one device and of one node.

/** @type {(node: string, device: number | null) => HTMLElement} */
function incidentsAt(node, device) {
    /** @param {Place} place */
    const isHere = place => place.node === node && (device === null || [null, device].includes(place.device));
    return watch(async () => (await fetchIncidents()).filter(incident => incident.places.some(isHere)),
        incidents => [incidentList(incidents)]);
}

/** @param {FullNode} node */
const agentState = ({ state, last_heard: heard }) =>
    html("span", {}, [stateBadge(state), heard && " last heard ", heard && age(heard)]);

/** @param {Device} device */
const portState = ({ port, port_since: since }) =>
    port && html("span", {}, [stateBadge(port), since && ` since ${toSeconds(since)} UTC`]);

/** @param {FullNode | Device} part */
const standingFault = ({ fault, action }) => fault && html("span", {}, [`${fault} `, action && actionLine(action, "")]);

/** @type {(node: FullNode, number: number) => HTMLElement} */
function deviceCard(node, number) {
    const device = node.devices.find(each => each.device === number);
    return card("state", "Now", [factList([
        ["Device", device ? stateBadge(device.state) : "Nothing is known of a device with this number."],
        ["Fault", device ? standingFault(device) || standingFault(node) : null],
        ["Job", device && device.job ? jobLink(device.job) : null],
        ["Port", device ? portState(device) : null],
        ["Node", html("span", {}, [nodeLink(node.name), " ", agentState(node)])],
    ])]);
}

/** @param {LinkChange[]} changes The newest first. */
function linkCard(changes) {
    const rows = changes.map(({ time, port }, index) => [
        toSeconds(time), stateBadge(port),
        index ? duration(Math.max(epochMs(changes[index - 1].time) - epochMs(time), 0)) : "until now",
    ]);
    return card("links", "Link history", rows.length ? [
        aside(`${counted(changes.filter(change => change.port === "down").length, "outage")} on record.`),
        longList("links-more", rows, 10, shown => [table(["Time (UTC)", "Link", "Lasted"], shown)]),
    ] : [aside("No change of this link is on record.")]);
}

/** @param {PfcHistory} history */
function pfcCard({ threshold, period_s: periodS, periods }) {
    if (!periods.length) return card("pfc", "PFC share", [aside("No traffic has been measured on this port.")]);
    const steps = periods.map(({ start, mean }) =>
        ({ startMs: epochMs(start), endMs: epochMs(start) + periodS * 1000, value: mean, flagged: mean > threshold }));
    const latest = periods[periods.length - 1];
    return card("pfc", "PFC share", [
        html("p", {}, [
            latest.mean > threshold ? badge("warn", "over the limit") : badge("good", "within the limit"),
            ` ${percent(latest.mean)} in the ${periodS / 60} minutes from ${toSeconds(latest.start)} UTC. `,
            `The worst single sample on record is ${percent(Math.max(...periods.map(period => period.peak)))}.`,
        ]),
        drawPlot({ ...MEASURES.pfc_share, steps, limit: threshold, flagMeaning: "over the limit" }),
    ]);
}

/** @type {(name: string, device: number) => Child[]} */
function deviceView(name, device) {
    /** @type {() => Promise<[FullNode, LinkChange[], PfcHistory]>} */
    const load = () => Promise.all([
        apiGet(["nodes", name]),
        apiList(["nodes", name, "links"], "changes", { device }),
        apiGet(["nodes", name, "pfc"], { device }),
    ]);
    return [
        html("h1", {}, [`${name} device-${device}`]),
        incidentsAt(name, device),
        watch(load, ([node, changes, pfc]) => [deviceCard(node, device), linkCard(changes), pfcCard(pfc)]),
        jobsCard("blames", "Jobs that blamed it", { blamed: name, device }, "No stored job has blamed it."),
    ];
}

/** @param {FullNode} node */
function nodeCards(node) {
    const rows = node.devices.map(device => [
        placeLink({ name: `device-${device.device}`, node: node.name, device: device.device }),
        stateBadge(device.state),
        device.job && jobLink(device.job),
        portState(device),
        device.blamed_in.length > 0 && counted(device.blamed_in.length, "job"),
        standingFault(device),
    ]);
    return [
        card("state", "Now", [factList([
            ["Agent", agentState(node)],
            ["Version", node.agent_version],
            ["Fault", standingFault(node)],
            ["Not read", node.driver_gap],
            ["Jobs", node.jobs.length > 0 && html("span", {}, separated(node.jobs.map(jobLink), ", "))],
        ])]),
        card("devices", "Devices", [rows.length ? table(["Device", "State", "Job", "Port", "Blamed by", "Fault"], rows)
            : aside("None is known.")]),
    ];
}

/** @param {string} name */
function nodeView(name) {
    return [
        html("h1", {}, [name]),
        incidentsAt(name, null),
        watch(() => apiGet(["nodes", name]), nodeCards),
        jobsCard("blames", "Jobs that blamed it", { blamed: name }, "No stored job has blamed it."),
    ];
}
