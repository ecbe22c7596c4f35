// Keeps selected text selected when the elements that hold it are drawn again.

const NEIGHBOURS_COMPARED = 8;

/** @param {Node} holder */
function textNodes(holder) {
    const walker = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT), nodes = [];
    while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
    return nodes;
}

/**
 * Where a text has gone, judged by its neighbours too: rows repeat words, and a time changes its own.
 * @param {Text[]} before
 * @param {number} index
 * @param {Text[]} after
 * @returns {Text | null} Null if it is there no more.
 */
function successorText(before, index, after) {
    let best = null, bestScore = 0;
    for (const [place, candidate] of after.entries()) {
        /** @param {number} step */
        const agrees = step => (before[index + step] || {}).data === (after[place + step] || {}).data;
        if (!agrees(0) && !(agrees(-1) && agrees(1))) continue;
        // Among equals, the nearest.
        let score = 1 / (2 + Math.abs(place - index));
        for (let step = -NEIGHBOURS_COMPARED; step <= NEIGHBOURS_COMPARED; step++) score += Number(agrees(step));
        if (score > bestScore) [best, bestScore] = [candidate, score];
    }
    return best;
}

/**
 * Notes the selection, and returns a function that selects the same text in what `holder` has by then.
 * @param {HTMLElement} holder
 * @returns {() => void}
 */
function noteSelection(holder) {
    const selection = getSelection();
    if (!selection || !selection.rangeCount || selection.isCollapsed) return () => {};
    const range = selection.getRangeAt(0), { startContainer, startOffset, endContainer, endOffset } = range;
    if (!holder.contains(startContainer) && !holder.contains(endContainer)) return () => {};
    const isBackward = selection.anchorNode !== startContainer || selection.anchorOffset !== startOffset;
    const before = textNodes(holder), selected = before.filter(text => range.intersectsNode(text));

    return () => {
        const after = textNodes(holder);
        /** @type {(container: Node, offset: number, isEnd: boolean) => [Node, number] | null} */
        const boundary = (container, offset, isEnd) => {
            if (container.isConnected) return [container, offset];
            // Three clicks select up to the start of the next element, and none of its text.
            if (!selected.length) return [holder, isEnd ? 0 : holder.childNodes.length];
            const old = selected[isEnd ? selected.length - 1 : 0];
            const text = successorText(before, before.indexOf(old), after);
            const place = old === container ? offset : isEnd ? old.length : 0;
            return text && [text, isEnd && place === old.length ? text.length : Math.min(place, text.length)];
        };
        const start = boundary(startContainer, startOffset, false), end = boundary(endContainer, endOffset, true);
        if (!start || !end) selection.removeAllRanges();
        else if (isBackward) selection.setBaseAndExtent(...end, ...start);
        else selection.setBaseAndExtent(...start, ...end);
    };
}
