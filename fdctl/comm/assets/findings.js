// The ranks, links and operators that the verdict names, and the view that shows them.

/** @type {(finding: Finding) => number[]} */
const ranksNamedBy = finding => [...finding.ranks, ...finding.related_ranks];
/** @type {(finding: Finding) => string} The id of a View, if the finding names an operator. */
const operatorNamedBy = finding => `${finding.step}/${finding.operator}@${finding.group}`;
/** @type {(link: NamedLink) => string} */
const linkKey = ({ src, dst, type, within_group: group }) => edgeKey({ src, dst, link: type, group: group || "" });

const NAMED_RANKS = new Set(capture.result.findings.flatMap(ranksNamedBy));
const NAMED_OPERATORS = new Set(capture.result.findings.map(operatorNamedBy));
const NAMED_LINKS = new Set(capture.result.findings.flatMap(finding => finding.links.map(linkKey)));

/** @type {(edge: Edge) => boolean} */
const isNamedEdge = edge => NAMED_LINKS.has(edgeKey(edge));

/**
 * Whether a view has every link and every rank with figures that the findings name.
 * @param {View} view
 * @param {Finding[]} findings
 */
function showsAll(view, findings) {
    const edges = new Set(edgesOf([view]).map(edgeKey));
    const [ranks, known] = [view, STEPS[0].total].map(({ rows }) => new Set(rows.map(row => row[0])));
    return findings.every(finding => finding.links.every(link => edges.has(linkKey(link))) &&
        ranksNamedBy(finding).every(rank => ranks.has(rank) || !known.has(rank)));
}

/**
 * The operator of the first finding, and its place in STEPS. If that would hide some of the findings, or it names no
 * operator, the whole capture.
 * @param {Finding[]} findings
 * @returns {{step: number, operator?: View}}
 */
function viewOf(findings) {
    const operator = STEPS[0].operators.find(view => view.id === operatorNamedBy(findings[0]));
    return operator && showsAll(operator, findings)
        ? { step: STEPS.findIndex(step => step.name === operator.step), operator }
        : { step: 0 };
}
