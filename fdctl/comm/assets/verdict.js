// The verdict at the top of the page.

/** @param {Finding} finding */
function findingBlock(finding) {
    return html("div", { class: "finding" }, [
        html("p", {}, [finding.text, ` Cost: ${finding.cost_ms.toFixed(1)} ms.`]),
        html("p", {}, [html("strong", {}, ["Try: "]), finding.action]),
    ]);
}

/** @param {Check} check */
function checkRow(check) {
    const tones = /** @type {const} */ ({ clear: "good", found: "warn", unknown: "unknown" });
    return html("tr", {}, [
        html("td", {}, [check.name.replace("_", " ")]),
        html("td", {}, [badge(tones[check.status], check.status)]),
        html("td", {}, [`${check.text} ${check.action || ""}`]),
    ]);
}

function verdictCard() {
    const { verdict, summary, findings, checks } = capture.result;
    const tone = findings.length ? "bad" : verdict === "healthy" ? "good" : "unknown";
    const found = checks.filter(check => check.status === "found").length;
    const shownAtOnce = 3;
    return html("section", { id: "verdict", class: `card ${tone}` }, [
        html("h2", {}, [summary]),
        ...findings.slice(0, shownAtOnce).map(findingBlock),
        findings.length > shownAtOnce && html("details", {}, [
            html("summary", {}, [`${findings.length - shownAtOnce} more`]),
            ...findings.slice(shownAtOnce).map(findingBlock),
        ]),
        html("details", {}, [
            html("summary", {}, [`Checks: ${found} of ${checks.length} found something`]),
            html("table", {}, [html("tbody", {}, checks.map(checkRow))]),
        ]),
        ...capture.notes.map(note => html("p", { class: "muted" }, [note])),
    ]);
}
