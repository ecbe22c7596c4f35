// Choosing a period. It is kept in the URL as the API takes it: `since` and `until`.

const DAY_MS = 86400000;

/** @param {string | null} text */
const isDay = text => /^\d{4}-\d\d-\d\d$/.test(text || "") && !Number.isNaN(Date.parse(String(text)));

/** @type {(day: string, count: number) => string} */
const daysLater = (day, count) => new Date(Date.parse(day) + count * DAY_MS).toISOString().slice(0, 10);

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
const field = (label, control) => html("label", { class: "field" }, [html("span", {}, [label]), control]);

/**
 * Fields for the first and the last day, and the query that they give. A date as `until` means the start of that day.
 * @param {URLSearchParams} parameters
 * @returns {{fields: HTMLElement[], query: () => Query}}
 */
function dayFields(parameters) {
    /** @type {(name: string, shift: number) => [HTMLInputElement, () => string | null]} */
    const dayInput = (name, shift) => {
        const given = parameters.get(name), value = given && isDay(given) ? daysLater(given, -shift) : "";
        const input = html("input", { id: name, type: "date", min: "1970-01-02", max: "9998-12-31", value });
        // An age or a time cannot be shown in the field, and stays until a day is chosen.
        return [input, () => (input.value ? daysLater(input.value, shift) : value ? null : given)];
    };
    const [first, since] = dayInput("since", 0), [last, until] = dayInput("until", 1);
    return {
        fields: [field(t("First day (UTC)"), first), field(t("Last day (UTC)"), last)],
        query: () => ({ since: since(), until: until() }),
    };
}

/** @type {(id: string, children: Child[], urlOf: () => string) => HTMLElement} A form that leads to a view. */
const viewForm = (id, children, urlOf) => html("form", {
    id,
    class: "controls",
    submit: event => {
        event.preventDefault();
        location.hash = urlOf();
    },
}, [...children, html("button", {}, [t("Show")])]);
