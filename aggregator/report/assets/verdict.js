// The top of a job's view: the verdict, the culprit, the action and the evidence.

/** @type {(piece: Evidence) => HTMLElement} */
const evidenceLog = ({ text, device, log_time: printed, time, file }) =>
    keyLog(text || "", [device, toSeconds(printed || time || ""), file]);

/** @type {(finding: Finding, index: number, nodes: Set<string>) => HTMLElement} */
function findingCard(finding, index, nodes) {
    const id = `finding-${index}`, [decisive, ...others] = finding.evidence;
    const culprits = finding.devices.map(name => placeNamed(name, nodes));
    const candidates = (finding.candidates || []).map(({ name }) => placeNamed(name, nodes));
    return html("section", { id, class: `card verdict ${toneOf(finding.state)}` }, [
        aside(stateBadge(finding.state), " ", dotted([
            finding.since && t("since %s", toSeconds(finding.since)),
            finding.code,
            finding.tentative && t("healthy jobs show the same for a while, so this may pass"),
        ])),
        html("h2", {}, [finding.summary]),
        factList([
            [finding.state === "confirmed" ? t("Culprit") : t("Suspect"), culprits.length
                ? html("div", { class: "culprits" }, [placeList(`${id}-culprits`, culprits)])
                : t("No device can be blamed.")],
            [t("Candidates"), candidates.length > 0 && html("div", {}, [placeList(`${id}-candidates`, candidates)])],
            [t("Process"), dotted([
                typeof finding.rank === "number" && t("rank %s", finding.rank),
                typeof finding.pid === "number" && t("pid %s", finding.pid),
            ])],
            [t("Action"), actionLine(finding.action, finding.advice)],
            [t("Evidence"), Boolean(decisive) && html("div", {}, [
                evidenceLog(decisive),
                others.length > 0 &&
                    fold(`${id}-evidence`, [t("%s more", others.length)], () => others.map(evidenceLog)),
            ])],
        ]),
    ]);
}

/** @param {Verdict} verdict */
function verdictCards({ state, summary, findings, nodes, notes, unheard_nodes: unheard }) {
    const known = new Set([...nodes, ...unheard]);
    const cautions = unheard.length ? [t("Not heard from: %s, listed below.", nodeCount(unheard.length))] : [];
    return html("div", { id: "verdict" }, [
        findings.length
            ? longList("findings", findings, 3, shown => shown.map((each, index) => findingCard(each, index, known)))
            : html("section", { class: `card verdict ${toneOf(state)}` }, [
                aside(stateBadge(state)), html("h2", {}, [summary]),
            ]),
        ...[...cautions, ...notes].map(note => aside(note)),
    ]);
}
