// Fault events, with their key logs and what each led to.

/**
 * "CODE(name)-> CODE(name)" as a row of steps.
 * @param {string} chain
 */
function propagation(chain) {
    const steps = chain.split(/(?<=\))-> /).map(step => {
        const [, code, name] = /^([^(]*)\((.*)\)$/s.exec(step) || ["", "", step];
        return html("li", { title: code }, [name]);
    });
    return html("ol", { class: "propagation", "aria-label": t("How the fault spread") }, steps);
}

/**
 * A saved file and a large job's view leave key logs out. A finding that stands for a fault has only one anywhere.
 * @param {Fault} fault
 */
function omissionNote({ code, event_attr: logs = {}, fault_source: places }) {
    const held = Object.keys(logs).length;
    return held < new Set(places).size && !code.startsWith("FD_VERDICT_") && aside(...prose(t(SAVED_REPORTS
        ? N_("This file has the key logs of %s of the %s places. For all, give `--json` to the command that saved it.")
        : N_("This view has the key logs of %s of the %s places. For all, run `fdctl report` with `--json`."),
    grouped(held), grouped(places.length))));
}

/** @type {(id: string, fault: Fault, shownChain: string | undefined) => Child[]} */
function faultContent(id, fault, shownChain) {
    const sightings = Object.entries(fault.event_attr || {})
        .flatMap(([place, events]) => events.map(event => ({ place, ...event })));
    /** @param {Sighting & {place: string}} sighting */
    const log = ({ place, key_info: text, occur_time: time, source_path: file, count }) =>
        keyLog(text, [placeLink(placeNamed(place)), toSeconds(time), file, count > 1 && t("%s times", grouped(count))]);
    return [
        html("p", {}, prose(fault.description_en)),
        html("ul", {}, fault.suggestion_en.map(advice => html("li", {}, prose(advice)))),
        ...fault.fault_chains.filter(({ chains }) => chains !== shownChain).map(({ chains }) => propagation(chains)),
        longList(`${id}-logs`, sightings, 2, shown => shown.map(log)),
        omissionNote(fault),
    ];
}

/** @param {FaultEvents} events */
function faultCard({ fault: all, note, key_fault_propagation: chain }) {
    const faults = all.filter(fault => fault.fault_source.length);
    /** @type {(fault: Fault, index: number) => HTMLElement} */
    const entry = (fault, index) => {
        const id = `fault-${fault.code}`, places = fault.fault_source;
        const where = places.length > 1 ? t("%s places", grouped(places.length)) : places[0];
        return fold(id, [
            html("strong", {}, [fault.cause_en]), " ", html("small", {}, [dotted([where, fault.code])]),
        ], () => faultContent(id, fault, chain), index === 0);
    };
    return faults.length > 0 && card("faults", t("Fault events"), [
        note && aside(note),
        chain ? propagation(chain) : null,
        longList("faults-more", faults, 10, shown => shown.map(entry)),
    ]);
}
