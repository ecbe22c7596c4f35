// A job's steps, its ranks grouped by stack, and how much each waited while it was sampled.

const FRAMES_AT_FIRST = 8;

/** @param {number} seconds */
const stepSeconds = seconds => t("%s s", seconds >= 1000 ? Math.round(seconds) : Number(seconds.toPrecision(3)));

/** @param {Progress} progress */
const stepCount = ({ step, total }) => (step === null ? null
    : total ? t("step %s of %s", grouped(step), grouped(total)) : t("step %s", grouped(step)));

/** @param {Frame} frame */
const frameLine = ({ function: name, file, line }) => `${name} (${file}:${line})`;

/** @type {(id: string, frames: Frame[]) => HTMLElement} */
const frameList = (id, frames) => longList(id, frames, FRAMES_AT_FIRST,
    shown => [html("figure", { class: "log" }, [html("pre", {}, [shown.map(frameLine).join("\n")])])]);

/** @type {Record<string, [Tone, string]>} */
const PROGRESS_STATES = {
    idle: ["unknown", t("idle")], paused: ["warn", t("paused")],
    stalled: ["warn", t("stalled")], hung: ["bad", t("hung")],
};

/** @param {Progress} progress */
function stepPlot({ history, usual_step_s: usual }) {
    const steps = history.slice(1).map(({ time, step_s: value }, index) => ({
        startMs: epochMs(history[index].time),
        endMs: epochMs(time),
        value,
        flagged: usual !== null && value > usual * 1.15,
    }));
    return steps.length > 0 && drawPlot({
        title: t("Time of a step"), steps, format: stepSeconds, flagLegend: t("underlined: slower than usual"),
    });
}

/** @param {Verdict} verdict */
function progressCard({ progress, warnings = [] }) {
    if (!progress) return null;
    const state = PROGRESS_STATES[progress.state], firm = warnings.filter(warning => !warning.tentative);
    const section = card("progress", t("Progress"), [
        html("p", {}, [state && badge(...state), " ", dotted([
            stepCount(progress),
            progress.step_s !== null && t("%s a step", stepSeconds(progress.step_s)),
            progress.last_progress && t("last progress at %s UTC", toSeconds(progress.last_progress)),
        ])]),
        ...firm.flatMap(({ summary, action, advice }) => [
            html("h3", {}, [summary]), html("p", {}, [actionLine(action, advice)]),
        ]),
        stepPlot(progress),
    ]);
    section.classList.toggle("warn", firm.length > 0);
    return section;
}

/** @type {(group: StackGroup, index: number) => HTMLElement} */
function stackGroup({ count, doing, odd, rank_ranges: ranges, places, stack }, index) {
    const title = count === 1 ? t("1 rank: %s", doing) : t("%s ranks: %s", grouped(count), doing);
    return fold(`stacks-${index}`, [odd && badge("bad", t("odd")), " ", title], () => [
        html("p", {}, [ranges && t(count === 1 ? N_("Rank %s") : N_("Ranks %s"), ranges)]),
        placeList(`stacks-${index}-places`, places),
        stack && frameList(`stacks-${index}-frames`, stack),
    ], odd || index < 2);
}

/** @param {Verdict} verdict */
function stacksCard({ stacks }) {
    return !!stacks && card("stacks", t("Stacks"), [
        aside(t("Taken at %s UTC, the innermost frame first.", toSeconds(stacks.taken))),
        longList("stacks-more", stacks.groups, 8, shown => shown.map(stackGroup)),
    ]);
}

/** @param {Verdict} verdict */
function samplesCard({ samples }) {
    /** @param {SampledRank} rank */
    const row = rank => [
        placeLink(rank), rank.rank === null ? "" : String(rank.rank), percent(rank.wait_share),
        rank.slow && rank.frame && frameLine(rank.frame),
    ];
    return !!samples && card("samples", t("Samples"), [
        html("p", {}, [samples.summary]),
        samples.ranks.length > 0
            && flowingTable([t("Device"), t("Rank"), t("Waits"), t("Extra time in")], samples.ranks.map(row),
                { long: [3], titled: [1, 2, 3] }),
    ]);
}
