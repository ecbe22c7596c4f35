// From the first fault to the exit.

/** @param {Verdict} verdict */
function timelineCard({ timeline, findings: [strongest], job, provisional }) {
    const moments = timeline.map(moment => ({ ...moment, time: moment.time || "" })).filter(moment => moment.time);
    if (!moments.length) return null;
    // A hang leaves no line until somebody times out, long after it began.
    if (strongest && strongest.since && toSeconds(strongest.since) < toSeconds(moments[0].time)) {
        const text = t("the fault began");
        moments.unshift({ time: strongest.since, device: null, text, log_time: null, file: null });
    }
    const startMs = epochMs(moments[0].time);
    const firstDay = moments[0].time.slice(0, 11);
    const entries = moments.map(({ time, device, text }, index) => html("li", {}, [
        html("span", { class: "when" }, [
            html("strong", {}, [index ? `+ ${duration(epochMs(time) - startMs)}` : t("Start")]),
            html("small", {}, [toSeconds(time).replace(firstDay, "")]),
        ]),
        html("span", { class: "what" }, [device && placeLink(placeNamed(device)), html("small", {}, [text])]),
    ]));
    return card("timeline", t("Timeline"), [
        longList("timeline-more", entries, 12, shown => [html("ol", { class: "timeline" }, shown)]),
        aside(dotted([
            t("From %s", firstDay.trim()),
            job ? t("times are UTC, corrected for each node's clock") : t("times are in the logs' own zone"),
            provisional && (SAVED_TIME ? t("the job was still running at %s UTC", toSeconds(SAVED_TIME))
                : t("the job still runs")),
        ])),
    ]);
}
