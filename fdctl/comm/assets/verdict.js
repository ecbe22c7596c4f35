// The verdict at the top of the page.

/** @param {number} ms A finding costs at least 1. */
function costText(ms) {
    return ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(1)} ms`;
}

/**
 * @param {Finding} finding
 * @param {(finding: Finding) => void} open
 */
function findingBlock(finding, open) {
    return html("div", { class: "finding" }, [
        html("p", {}, [finding.text, " ", t("Cost: %s.", costText(finding.cost_ms))]),
        html("p", {}, [html("strong", {}, [t("Try:")]), " ", finding.action]),
        STEPS.length > 0 && html("button", { class: "link", click: () => open(finding) }, [t("Show in the charts")]),
    ]);
}

/** @type {Record<string, string>} */
const CHECK_LABELS = {
    retransmission: t("Retransmission"), correlation: t("Correlation"), small_packets: t("Small packets"),
    misalignment: t("Misalignment"), contention: t("Contention"), profiling_overhead: t("Profiling overhead"),
};
const STATUS_LABELS = { clear: t("clear"), found: t("found"), unknown: t("unknown") };

/** @param {Check} check */
function checkRow(check) {
    const tones = /** @type {const} */ ({ clear: "good", found: "warn", unknown: "unknown" });
    return html("tr", {}, [
        html("td", {}, [CHECK_LABELS[check.name]]),
        html("td", {}, [badge(tones[check.status], STATUS_LABELS[check.status])]),
        html("td", {}, [`${check.text} ${check.action || ""}`]),
    ]);
}

/** @param {(finding: Finding) => void} open */
function verdictCard(open) {
    const { verdict, summary, findings, checks } = capture.result;
    const tone = findings.length ? "bad" : verdict === "healthy" ? "good" : "unknown";
    const found = checks.filter(check => check.status === "found").length;
    const blocks = findings.map(finding => findingBlock(finding, open));
    const shownAtOnce = 3;
    return html("section", { id: "verdict", class: `card ${tone}` }, [
        html("h2", {}, [summary]),
        ...blocks.slice(0, shownAtOnce),
        findings.length > shownAtOnce && html("details", {}, [
            html("summary", {}, [t("%s more", findings.length - shownAtOnce)]),
            ...blocks.slice(shownAtOnce),
        ]),
        html("details", {}, [
            html("summary", {}, [t("Checks: %s of %s found something", found, checks.length)]),
            html("table", { id: "checks" }, [html("tbody", {}, checks.map(checkRow))]),
        ]),
        ...capture.notes.map(note => html("p", { class: "muted" }, [note])),
    ]);
}
