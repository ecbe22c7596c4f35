// Draws the folded waiting graph. A box opens into its communicators, their servers, and those servers' devices.

const MOST_DOTS = 60;
const DOTS_PER_ROW = 20;
const DOT_PITCH = 7;

/** @type {Record<string, {tone: Tone, label: string}>} */
const ROOT_KINDS = {
    culprit: { tone: "bad", label: t("Culprit") },
    suspect: { tone: "warn", label: t("Suspect") },
    absent: { tone: "unknown", label: t("Awaited, not blamed") },
    stalled: { tone: "unknown", label: t("Nobody known is absent") },
    cycle: { tone: "warn", label: t("Wait for each other") },
};

/** @type {(members: Waiter[], keyOf: (member: Waiter) => string) => [string, Waiter[]][]} */
function groupWaiters(members, keyOf) {
    /** @type {Map<string, Waiter[]>} */
    const groups = new Map();
    for (const member of members) {
        const key = keyOf(member), group = groups.get(key) || [];
        group.push(member);
        groups.set(key, group);
    }
    return [...groups].sort(([a], [b]) => naturalOrder(a, b));
}

/** @param {Waiter} member */
const serverOf = member => placeNamed(member.name).node || t("Server not known");

/** @param {Waiter[]} members */
const serverCount = members => counted(new Set(members.map(serverOf)).size, N_("%s server"), N_("%s servers"));

/** @param {Waiter[]} members */
const onServers = members => counted(new Set(members.map(serverOf)).size, N_("on %s server"), N_("on %s servers"));

/** @param {number} count */
function rankDots(count) {
    const shown = Math.min(count, MOST_DOTS);
    const dots = Array.from({ length: shown }, (_, index) => svg("rect", {
        x: index % DOTS_PER_ROW * DOT_PITCH, y: Math.floor(index / DOTS_PER_ROW) * DOT_PITCH, width: 5, height: 5,
        opacity: count > shown && Math.min(1, (shown - index) / DOTS_PER_ROW),
    }));
    const height = Math.ceil(shown / DOTS_PER_ROW) * DOT_PITCH;
    return svg("svg", { width: DOTS_PER_ROW * DOT_PITCH, height, "aria-hidden": true }, dots);
}

/** @param {Box} box */
function rootFace({ kind, members }) {
    const { tone, label } = ROOT_KINDS[kind], ofDevices = kind !== "stalled";
    const total = t(ofDevices ? N_("%s devices") : N_("%s communicators"), grouped(members.length));
    const names = members.length > 2 ? [total] : members.map(member => member.name);
    return [
        badge(tone, label),
        ...names.map(name => html("strong", {}, [name])),
        members.length > 2 && ofDevices && html("small", {}, [onServers(members)]),
    ];
}

/** @param {Box} box */
function victimsFace({ kind, members, operators, chained }) {
    const communicators = new Set(members.map(member => member.communicator));
    return [
        html("span", {}, [
            html("strong", {}, [rankCount(members.length)]), " ",
            html("small", {}, [onServers(members)]),
        ]),
        rankDots(members.length),
        html("small", {}, [operators.size > 2 ? t("%s operators", grouped(operators.size))
            : [...operators].join(", ")]),
        html("small", {}, [communicators.size > 1 ? t("%s communicators", grouped(communicators.size))
            : members[0].communicator]),
        kind === "companions" && html("small", {}, [t("waiting with the culprit")]),
        chained && html("small", {}, [t("over several steps")]),
    ];
}

/** @type {(id: string, members: Waiter[]) => HTMLElement} */
function waiterList(id, members) {
    const sorted = [...members].sort((a, b) => naturalOrder(a.name, b.name));
    return longList(`${id}-devices`, sorted, 16, shown => [html("ul", {}, shown.map(({ name, awaited }) =>
        html("li", {}, [awaited ? sentence(N_("%s waits for %s"), placeLink(placeNamed(name)), awaited)
            : placeLink(placeNamed(name))])))]);
}

/** @type {(id: string, members: Waiter[]) => HTMLElement} */
function serverFolds(id, members) {
    const servers = groupWaiters(members, serverOf);
    return longList(`${id}-servers`, servers, 16, shown => shown.map(([server, waiters], index) =>
        fold(`${id}-s${index}`, [dotted([server, rankCount(waiters.length)])],
            () => [waiterList(`${id}-s${index}`, waiters)], servers.length === 1)));
}

/** @type {(id: string, box: Box) => HTMLElement} */
function boxContent(id, { depth, members }) {
    if (!depth) return waiterList(id, members);
    const communicators = groupWaiters(members, member => member.communicator || t("Communicator not known"));
    return longList(`${id}-communicators`, communicators, 16, shown => shown.map(([name, waiters], index) =>
        fold(`${id}-c${index}`, [dotted([name, ranksOn(waiters.length, serverCount(waiters))])],
            () => [serverFolds(`${id}-c${index}`, waiters)], communicators.length === 1)));
}

/** @param {Box[]} roots */
function waitPicture(roots) {
    const opened = html("div", { id: "box-content" });
    /** @type {{box: Box, button: HTMLElement}[]} */
    const drawn = [];

    /** @param {number} chosen -1 for none. */
    function choose(chosen) {
        readerChoices.set("box", chosen + 1);
        drawn.forEach(({ button }, index) => button.setAttribute("aria-expanded", String(index === chosen)));
        opened.hidden = !drawn[chosen];
        show(opened, [!opened.hidden && boxContent(`box-${chosen}`, drawn[chosen].box)]);
    }

    /** @type {(box: Box) => HTMLElement} */
    function branch(box) {
        const index = drawn.length;
        const button = html("button", {
            id: `box-${index}`, class: `box ${box.kind}`, "aria-controls": opened.id,
            click: () => {
                choose(readerChoices.get("box") === index + 1 ? -1 : index);
                opened.scrollIntoView({ block: "nearest" });
            },
        }, box.depth ? victimsFace(box) : rootFace(box));
        drawn.push({ box, button });
        const children = [...box.children.values()].map(branch);
        return html("li", { class: box.kind }, [button, children.length > 0 && html("ul", {}, children)]);
    }

    const trees = longList("wait-roots", roots.map(branch), 4, shown => [html("ul", { class: "waits" }, shown)]);
    choose((readerChoices.get("box") || 0) - 1);
    return [html("div", { class: "scroll" }, [trees]), opened];
}

/** @param {JobReport} report */
function waitCard({ Verdict: verdict, Root_Cluster: cluster }) {
    const roots = foldWaits(verdict);
    const links = cluster ? cluster.device_link : [], chain = cluster ? cluster.remote_link : null;
    /** @param {string} text */
    const arrows = text => text.replace(/ -> /g, " \u2192 ");
    const linksTitle =
        counted(links.length, N_("%s link ran out of retransmissions"), N_("%s links ran out of retransmissions"));
    return roots.length + links.length > 0 && card("waits", t("Who waits for whom"), [
        ...roots.length ? [aside(t("Each arrow points at what a box waits for. Open a box to see its ranks.")),
            ...waitPicture(roots)] : [],
        chain && fold("wait-chain", [t("One chain, device by device")], () => [arrows(chain)]),
        links.length > 0 && fold("wait-links", [linksTitle], () => [
            longList("wait-links-more", links, 16, shown => shown.map(link => html("div", {}, [arrows(link)]))),
        ], !roots.length),
    ]);
}
