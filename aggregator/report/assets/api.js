// Calls to the aggregator, with the read token.

const TOKEN_KEY = "faultd-read-token";
// Only for a request that is lost while the aggregator answers others. One that has stopped is connection.js's to find.
const PATIENCE_MS = 300000;
const LARGEST_PAGE = 1000;

class ApiError extends Error {
    /**
     * @param {number} status 0 if no answer came from the aggregator.
     * @param {string} message
     */
    constructor(status, message) {
        super(message);
        this.status = status;
    }
}

const storedToken = () => sessionStorage.getItem(TOKEN_KEY) || localStorage.getItem(TOKEN_KEY);

function forgetToken() {
    sessionStorage.removeItem(TOKEN_KEY);
    localStorage.removeItem(TOKEN_KEY);
}

/**
 * @param {string} token
 * @param {boolean} lasting Whether other tabs and later visits get it too.
 */
function storeToken(token, lasting) {
    forgetToken();
    (lasting ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

/**
 * The path is relative, so the page also works behind a proxy that adds a prefix.
 * @template T
 * @param {string} path
 * @param {(answer: Response) => Promise<T>} read
 * @param {AbortController} [request]
 */
async function apiFetch(path, read, request = new AbortController()) {
    const token = storedToken(), timer = setTimeout(() => request.abort(), PATIENCE_MS);
    try {
        const answer = await fetch(`api/v1/${path}`,
            { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: request.signal });
        if (!answer.ok) throw new ApiError(answer.status, localized(await answer.json()).error);
        return await read(answer);
    } catch (error) {
        throw error instanceof ApiError ? error : new ApiError(0, "no answer");
    } finally {
        clearTimeout(timer);
    }
}

/** @type {Set<AbortController>} */
const openRequests = new Set();

/**
 * @param {(string | number)[]} segments
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
function apiGet(segments, query) {
    const request = new AbortController();
    openRequests.add(request);
    return apiFetch(encodePath(segments, query), answer => answer.json().then(localized), request)
        .finally(() => openRequests.delete(request));
}

/** A browser opens few connections to a server, and slow answers that nobody awaits would hold them. */
function abandonRequests() {
    for (const request of openRequests) request.abort();
}

/**
 * Saves an answer as a file. A plain link to the API would carry no token.
 * @param {string[]} segments
 * @param {Query} query
 * @param {string} fileName
 */
async function apiDownload(segments, query, fileName) {
    const href = URL.createObjectURL(await apiFetch(encodePath(segments, query), answer => answer.blob()));
    html("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}

/**
 * The items of a listing, from as many pages as it takes.
 * @param {(string | number)[]} segments
 * @param {string} key Where a page has its items.
 * @param {Query} query
 * @param {number} [most]
 * @returns {Promise<any[]>}
 */
async function apiList(segments, key, query, most = Infinity) {
    const items = [];
    let after = null;
    do {
        /** @type {any} */
        const page = await apiGet(segments, { ...query, after, limit: Math.min(most - items.length, LARGEST_PAGE) });
        items.push(...page[key]);
        after = page.next;
    } while (after && items.length < most);
    return items;
}

/** @returns {Promise<Incident[]>} The open ones: critical before others, and those that nobody has taken first. */
async function fetchIncidents() {
    /** @param {Incident} incident */
    const urgency = ({ severity, acknowledged, silenced_until: silenced }) =>
        Number(!acknowledged && !silenced) * 2 + Number(severity === "critical");
    return (await apiList(["alerts"], "alerts", { status: "firing" })).sort((a, b) => urgency(b) - urgency(a));
}
