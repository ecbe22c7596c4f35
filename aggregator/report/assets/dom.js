// What every page builds its elements with. A string always becomes text, never markup.
"use strict";

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | boolean | ((event: any) => void)>} Attributes */

/**
 * Sets attributes and appends children. A function listens to the event of that name; false leaves an attribute out.
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {T}
 */
function fill(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") node.addEventListener(name, value);
        else if (value !== false) node.setAttribute(name, String(value));
    }
    for (const child of children) {
        if (child) node.append(child);
    }
    return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} [children]
 * @returns {HTMLElementTagNameMap[K]}
 */
function html(tag, attributes = {}, children = []) {
    return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} [children]
 * @returns {SVGElementTagNameMap[K]}
 */
function svg(tag, attributes = {}, children = []) {
    return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * A state as a colour, a sign and a word.
 * @param {"good" | "warn" | "bad" | "unknown" | "neutral" | "paused"} tone
 * @param {string} text
 */
function badge(tone, text) {
    return html("span", { class: `badge ${tone}` }, [text]);
}

/**
 * Replaces what a node shows. The keyboard focus stays on the element with the same id.
 * @param {Element} node
 * @param {Child[]} children
 */
function show(node, children) {
    const focused = document.activeElement ? document.activeElement.id : "";
    node.replaceChildren(fill(html("div"), {}, children));
    const successor = focused && document.getElementById(focused);
    if (successor) successor.focus({ preventScroll: true });
}

/** The element that a page fills. */
function pageRoot() {
    return /** @type {HTMLElement} */ (document.getElementById("page"));
}

/** @param {string} id */
const builtInJson = id => JSON.parse(/** @type {HTMLScriptElement} */ (document.getElementById(id)).text);

/** @returns {unknown} The JSON that was built into the page. */
const pageData = () => localized(builtInJson("page-data"));

/** The first of the browser's languages that faultd speaks. */
const LANGUAGE = (navigator.languages.find(tag => /^(en|zh)\b/.test(tag)) || "en").startsWith("zh") ? "zh-CN" : "en";
document.documentElement.lang = LANGUAGE;

/** @type {Map<string, string>} */
const TRANSLATIONS = new Map(LANGUAGE === "en" ? [] : Object.entries(builtInJson("page-chinese")));

/**
 * A message in the browser's language, with a value for each %s. A translation may reorder them, as in %2$s.
 * @param {string} message
 * @param {...(string | number)} values
 */
function t(message, ...values) {
    let next = 0;
    return (TRANSLATIONS.get(message) || message).replace(/%(?:%|(?:(\d)\$)?s)/g,
        (match, position) => match === "%%" ? "%" : String(values[position ? position - 1 : next++]));
}

/**
 * Keys may also be names of nodes, so only text counts as a translation.
 * @param {unknown} value
 */
const isTranslation = value => [value].flat().every(each => typeof each === "string");

/**
 * In Chinese, gives each KEY of a document, or ascend-fd's KEY_en, the value of the KEY_zh beside it.
 * @template T
 * @param {T} data
 * @returns {T}
 */
function localized(data) {
    if (LANGUAGE === "en" || !data || typeof data !== "object") return data;
    const object = /** @type {Record<string, unknown>} */ (data);
    for (const [key, value] of Object.entries(object)) {
        const stem = key.slice(0, -"_zh".length);
        const english = key.endsWith("_zh") && isTranslation(value) &&
            [stem, `${stem}_en`].find(each => each in object);
        if (english) object[english] = value;
        else localized(value);
    }
    return data;
}
