// What faultd did on the schedulers, or would have done, and the breaker that stops it.

const ACTIONS_PER_PAGE = 100;

/** @type {Record<string, string>} */
const STEPS = { "take-out": t("Take out"), "bring-back": t("Bring back") };

/** @type {Record<string, [Tone, string]>} */
const OUTCOMES = {
    "would-have": ["neutral", t("would have")], held: ["warn", t("held")], refused: ["bad", t("refused")],
    pending: ["neutral", t("pending")], failing: ["bad", t("failing")], done: ["good", t("done")],
    left: ["neutral", t("left alone")], cancelled: ["neutral", t("cancelled")],
};

/** @param {string} outcome */
const outcomeBadge = outcome => badge(...(OUTCOMES[outcome] || ["unknown", outcome]));

/** @param {SchedulerAction} action */
function actionRow({ time, node, devices, scheduler, action, outcome, reason, detail, tries }) {
    const particulars = dotted([detail, tries > 1 && t("%s tries", grouped(tries))]);
    return [
        html("div", {}, [nodeLink(node), aside(...(devices.length
            ? separated(devices.map(device => partLink(node, device)), ", ") : [t("the whole node")]))]),
        outcomeBadge(outcome),
        html("div", {}, [reason, particulars && aside(particulars)]),
        dotted([STEPS[action] || action, scheduler]),
        age(time),
    ];
}

/** @param {SchedulerAction[]} actions */
const actionTable = actions => html("div", { class: "actions" }, [
    flowingTable([t("Node"), t("Outcome"), t("Reason"), t("Decision"), t("When")], actions.map(actionRow),
        { long: [2] }),
]);

/** @param {Breaker} breaker */
const trippedNotice = ({ tripped, reason, acting }) => tripped && html("section", { class: "card bad" }, [
    html("h2", {}, [acting.length ? t("The breaker has tripped: no more nodes are taken out")
        : t("The breaker has tripped: with --act, no more nodes would be taken out")]),
    html("p", {}, [reason, " ", html("small", {}, [t("since %s UTC", toSeconds(tripped))])]),
    html("p", {}, prose(t("Look for a cause that the nodes share, such as a switch. Then run `fdctl actions reset`."))),
]);

/** For the overview. It is empty while all is well, and says so to a reader who sees only their own jobs. */
function actionBanner() {
    const load = async () => {
        /** @type {Breaker} */
        const breaker = await apiGet(["breaker"]), count = breaker.open_actions.failing + breaker.open_actions.refused;
        /** @type {SchedulerAction[]} */
        const latest = count ? await apiList(["actions"], "actions", {}, ACTIONS_PER_PAGE) : [];
        const stuck = latest.filter(({ open, outcome }) => open && ["failing", "refused"].includes(outcome));
        return { breaker, count, examples: stuck.slice(0, 3) };
    };
    /** @param {ApiError} error */
    const unlessForbidden = error => (error.status === 403 ? null : Promise.reject(error));
    return watch(() => load().catch(unlessForbidden), state => (state ? actionWarnings(state)
        : [html("p", { id: "own-jobs", class: "muted" }, [t("You see only your own jobs and their incidents.")])]));
}

/** @param {{breaker: Breaker, count: number, examples: SchedulerAction[]}} state */
function actionWarnings({ breaker, count, examples }) {
    return [(breaker.tripped || count > 0) &&
        html("div", { id: "acting" }, [
            trippedNotice(breaker),
            count > 0 && html("section", { class: "card bad" }, [
                html("h2", {}, [counted(count, N_("%s action is failing or refused"),
                    N_("%s actions are failing or refused"))]),
                examples.length > 0 && actionTable(examples),
            ]),
            html("a", { href: viewUrl(["actions"]) }, [t("All actions")]),
        ])];
}

/** @param {Breaker} breaker */
function breakerCards(breaker) {
    const { acting, tripped, nodes_out: out, max_out: mostOut, max_rate: rate, window_s: windowS } = breaker;
    return [
        trippedNotice(breaker),
        card("breaker", t("Now"), [factList([
            [t("Acts on"), html("span", {}, acting.length ? [acting.join(", ")]
                : prose(t("Nothing. Without `--act`, faultd only lists what it would have done.")))],
            [t("Breaker"), tripped ? badge("bad", t("tripped")) : badge("good", t("not tripped"))],
            [t("Nodes out"), t("%s, and the limit is %s", grouped(out), grouped(mostOut))],
            [t("Rate"), t("at most %s in %s minutes", nodeCount(rate), grouped(windowS / 60))],
        ])]),
    ];
}

/** @param {URLSearchParams} parameters */
function actionsView(parameters) {
    /** @type {() => Promise<{actions: SchedulerAction[], next: string | null}>} */
    const load = () => apiGet(["actions"], { after: parameters.get("after"), limit: ACTIONS_PER_PAGE });
    return [
        html("h1", {}, [t("Actions")]),
        watch(() => apiGet(["breaker"]), breakerCards),
        watch(load, ({ actions, next }) => [card("actions", t("Decisions"), [
            actions.length ? actionTable(actions) : aside(t("No node has had to be taken out.")),
            next && html("a", { class: "more", href: viewUrl(["actions"], { after: next }) }, [t("Older actions")]),
        ])]),
    ];
}
