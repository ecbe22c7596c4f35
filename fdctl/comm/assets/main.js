// The pickers for step, critical path and operator, and the order of the page.

const [FIRST_PATH_RANK] = capture.path_rank < 0 ? NAMED_RANKS : [capture.path_rank];
const choice = {
    step: 0,
    critical: false,
    pathRank: Math.max(capture.ranks.findIndex(rank => rank.id === FIRST_PATH_RANK), 0),
    operator: /** @type {View | undefined} */ (undefined),
};
const analysis = html("div", { id: "analysis", tabindex: -1 });

/** @param {Partial<typeof choice>} change */
function choose(change) {
    Object.assign(choice, { operator: undefined }, change);
    showAnalysis();
}

/** @param {Finding[]} findings The first leads. */
function chooseFindings(findings) {
    durationChoice.rank = ranksNamedBy(findings[0])[0];
    Object.assign(matrixChoice, { findings, group: undefined, sources: undefined });
    choose({ critical: false, ...viewOf(findings) });
}

/** @param {Finding} finding */
function openFinding(finding) {
    chooseFindings([finding]);
    analysis.focus({ preventScroll: true });
    analysis.scrollIntoView();
}

/**
 * The operators of a step that are on the chosen rank's critical path.
 * @param {Step} step
 */
function criticalOperators(step) {
    const byId = new Map(step.operators.map(view => [view.id, view]));
    return capture.ranks[choice.pathRank].critical.flatMap(id => byId.get(id) || []);
}

/**
 * @param {Step} step
 * @param {View[]} operators
 */
function pickerCard(step, operators) {
    const rankPicker = picker("critical-rank", capture.ranks.map(rank => String(rank.id)), choice.pathRank,
        pathRank => choose({ pathRank }));
    rankPicker.disabled = !choice.critical;
    const names = [choice.critical ? t("All on the critical path") : t("All operators"),
        ...operators.map(view => `${operatorLabel(view, step)} (${view.group})`)];
    const references = Object.entries(capture.result.reference_gb_per_s).map(([link, value]) => `${link} ${value}`);
    return html("section", { class: "card" }, [
        html("div", { class: "controls" }, [
            field("Step", picker("step", STEPS.map(each => each.name), choice.step,
                index => choose({ step: index }))),
            field(t("Operator"), picker("operator", names,
                choice.operator ? operators.indexOf(choice.operator) + 1 : 0,
                index => choose({ operator: operators[index - 1] }))),
            field(t("Critical path"), picker("critical", [t("Off"), t("On")], Number(choice.critical),
                index => choose({ critical: index > 0 }))),
            field(t("Path of rank"), rankPicker),
        ]),
        html("p", { class: "muted" }, [
            t("Reference bandwidths in GB/s: %s.", references.join(", ")), " ",
            step.operators.length < step.operator_count &&
                t("The page lists %s of these %s operators: the verdict's, the critical ones, then the longest.",
                    step.operators.length, step.operator_count), " ",
            step.operators.length < step.operator_count && t("\"All operators\" covers every one."),
        ]),
    ]);
}

function showAnalysis() {
    const step = STEPS[choice.step];
    const operators = choice.critical ? criticalOperators(step) : step.operators;
    const views = choice.operator ? [choice.operator] : choice.critical ? operators : [step.total];
    if (!views.length) {
        show(analysis, [pickerCard(step, operators), html("p", { class: "card unknown" }, [
            t("No collective is known on the critical path of rank %s.", capture.ranks[choice.pathRank].id), " ",
            t("Finding it needs the rank's timeline database or kernel_details.csv.")])]);
        return;
    }
    const matrix = html("section", { id: "matrix", class: "card" });
    showMatrix(views, matrix);
    /** @param {View} operator */
    function openOperator(operator) {
        choose({ operator });
        /** @type {HTMLElement} */ (document.getElementById("operator")).focus();
    }
    const durations = durationCard(views, step, operators, openOperator);
    const linksLead = matrixChoice.findings.length > 0 && matrixChoice.findings[0].links.length > 0;
    show(analysis, [pickerCard(step, operators), ...linksLead ? [matrix, durations] : [durations, matrix]]);
}

document.title = t("Communication analysis");
show(pageRoot(), [
    html("h1", {}, [t("Communication analysis")]),
    html("p", { class: "muted" }, [t("Ranks: %s. Steps: %s.", capture.ranks.length, capture.steps.length)]),
    verdictCard(openFinding),
    analysis,
]);
if (STEPS.length) {
    const { findings } = capture.result;
    if (findings.length) chooseFindings(findings);
    else choose({ critical: criticalOperators(STEPS[0]).length > 0 });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showAnalysis);
    // A phone's browser also resizes the page when it hides its address bar.
    let drawnWidth = chartWidth();
    addEventListener("resize", () => {
        if (chartWidth() !== drawnWidth) showAnalysis();
        drawnWidth = chartWidth();
    });
}
