// Why a job is slow: each finding with a plot of its measurement.

/** @type {Record<string, Pick<Plot, "title" | "format">>} */
const MEASURES = {
    clock_share: { title: t("NPU clock, as a share of the rated one"), format: percent },
    cpu_wait_share: { title: t("Share of time spent waiting for a CPU"), format: percent },
    cpu_percent: { title: t("CPU use, of one core"), format: value => percent(value / 100) },
    pfc_share: { title: t("PFC pauses among the frames received"), format: percent },
};

/** @param {SlowDetail} detail */
function slowDetail({ summary, lasting, measure, series, periods }) {
    const steps = series.map(([start, end, value], index) => ({
        startMs: epochMs(start),
        endMs: epochMs(index + 1 < series.length ? series[index + 1][0] : end),
        value,
        flagged: periods.some(([from, to]) => start >= from && end <= to),
    }));
    return html("div", {}, [
        html("p", {}, [lasting && badge("warn", t("lasting")), " ", summary]),
        steps.length > 0 && drawPlot({
            ...MEASURES[measure] || { title: measure, format: String }, steps,
            flagLegend: t("underlined: the slow periods"),
        }),
    ]);
}

/** @type {(fault: SlowFault, index: number) => HTMLElement} */
function slowFault(fault, index) {
    const details = (fault.fault_details || []).flatMap(detail => detail.ports || [detail]);
    return html("div", {}, [
        html("h3", {}, [fault.cause_en]),
        html("p", {}, [actionLine(fault.action, fault.suggestion_en.join(" "))]),
        longList(`slow-${index}`, details, 3, shown => shown.map(slowDetail)),
    ]);
}

/**
 * @param {JobReport} report
 * @param {Child} offer Shown instead if the report did not look for slowness.
 */
function slowCard({ Node_Anomaly: resources, Net_Congestion: network }, offer) {
    const title = t("Causes of slowness");
    if (!resources || !network) return offer && card("slow", title, [offer]);
    const faults = [...resources.fault, ...network.fault].filter(fault => fault.fault_details);
    const section = card("slow", title, [
        ...faults.length ? faults.map(slowFault) : [t("None was found.")],
        aside([resources.note, network.note].join(" ")),
    ]);
    section.classList.toggle("warn", faults.length > 0);
    return section;
}
