// Draws the folded waiting graph. A box opens into its communicators, their servers, and those servers' devices.

const MOST_DOTS = 60;
const DOTS_PER_ROW = 20;
const DOT_PITCH = 7;

/** @type {Record<string, {tone: Tone, label: string, noun: string}>} */
const ROOT_KINDS = {
    culprit: { tone: "bad", label: "Culprit", noun: "device" },
    suspect: { tone: "warn", label: "Suspect", noun: "device" },
    absent: { tone: "unknown", label: "Awaited, not blamed", noun: "device" },
    stalled: { tone: "unknown", label: "Nobody known is absent", noun: "communicator" },
    cycle: { tone: "warn", label: "Wait for each other", noun: "device" },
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
const serverOf = member => placeNamed(member.name).node || "Server not known";

/** @param {Waiter[]} members */
const serverCount = members => counted(new Set(members.map(serverOf)).size, "server");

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
    const { tone, label, noun } = ROOT_KINDS[kind];
    const names = members.length > 2 ? [counted(members.length, noun)] : members.map(member => member.name);
    return [
        badge(tone, label),
        ...names.map(name => html("strong", {}, [name])),
        members.length > 2 && noun === "device" && html("small", {}, [`on ${serverCount(members)}`]),
    ];
}

/** @param {Box} box */
function victimsFace({ kind, members, operators, chained }) {
    const communicators = new Set(members.map(member => member.communicator));
    return [
        html("span", {}, [
            html("strong", {}, [counted(members.length, "rank")]), " ",
            html("small", {}, [`on ${serverCount(members)}`]),
        ]),
        rankDots(members.length),
        html("small", {}, [operators.size > 2 ? counted(operators.size, "operator") : [...operators].join(", ")]),
        html("small", {}, [communicators.size > 1 ? counted(communicators.size, "communicator")
            : members[0].communicator]),
        kind === "companions" && html("small", {}, ["waiting with the culprit"]),
        chained && html("small", {}, ["over several steps"]),
    ];
}

/** @type {(id: string, members: Waiter[]) => HTMLElement} */
function waiterList(id, members) {
    const sorted = [...members].sort((a, b) => naturalOrder(a.name, b.name));
    return longList(`${id}-devices`, sorted, 16, shown => [html("ul", {}, shown.map(({ name, awaited }) =>
        html("li", {}, [placeLink(placeNamed(name)), awaited && ` waits for ${awaited}`])))]);
}

/** @type {(id: string, members: Waiter[]) => HTMLElement} */
function serverFolds(id, members) {
    const servers = groupWaiters(members, serverOf);
    return longList(`${id}-servers`, servers, 16, shown => shown.map(([server, waiters], index) =>
        fold(`${id}-s${index}`, [dotted([server, counted(waiters.length, "rank")])],
            () => [waiterList(`${id}-s${index}`, waiters)], servers.length === 1)));
}

/** @type {(id: string, box: Box) => HTMLElement} */
function boxContent(id, { depth, members }) {
    if (!depth) return waiterList(id, members);
    const communicators = groupWaiters(members, member => member.communicator || "Communicator not known");
    return longList(`${id}-communicators`, communicators, 16, shown => shown.map(([name, waiters], index) =>
        fold(`${id}-c${index}`, [`${name} \u00b7 ${counted(waiters.length, "rank")} on ${serverCount(waiters)}`],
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
    return roots.length + links.length > 0 && card("waits", "Who waits for whom", [
        ...roots.length ? [aside("Each arrow points at what a box waits for. Open a box to see its ranks."),
            ...waitPicture(roots)] : [],
        chain && fold("wait-chain", ["One chain, device by device"], () => [arrows(chain)]),
        links.length > 0 && fold("wait-links", [`${counted(links.length, "link")} ran out of retransmissions`], () => [
            longList("wait-links-more", links, 16, shown => shown.map(link => html("div", {}, [arrows(link)]))),
        ], !roots.length),
    ]);
}
