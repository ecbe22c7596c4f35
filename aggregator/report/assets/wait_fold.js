// Folds a waiting graph of any size into a few trees of boxes, in time linear in its size.
//
// A root holds those at whom waits end. Each other device goes where its shortest way to a root puts it: devices that
// wait in the same operator for the same box share a box, and so do those who wait for each other in one communicator.

const DEEPEST_BOX = 4;
const MOST_BRANCHES = 3;

/**
 * @typedef {{name: string, communicator: string, awaited: string}} Waiter
 * @typedef {object} Box
 * @property {"culprit" | "suspect" | "absent" | "stalled" | "cycle" | "victims" | "companions"} kind Companions wait
 *     in a communicator in which a culprit waits too.
 * @property {number} depth
 * @property {Waiter[]} members
 * @property {Set<string>} operators
 * @property {Map<string, Box>} children
 * @property {boolean} chained Some members wait for others in the box, through another communicator.
 */

/** @type {(kind: Box["kind"], depth: number) => Box} */
const newBox = (kind, depth) =>
    ({ kind, depth, members: [], operators: new Set(), children: new Map(), chained: false });

class WaitFolder {
    /** @param {WaitingGraph} graph */
    constructor(graph) {
        this.graph = graph;
        this.communicators = new Set(graph.communicators);
        /** @type {number[][][]} */
        this.incoming = graph.vertices.map(() => []);
        /** @type {number[][][]} */
        this.outgoing = graph.vertices.map(() => []);
        for (const edge of graph.edges) {
            this.outgoing[edge[0]].push(edge);
            this.incoming[edge[1]].push(edge);
        }
        /**
         * What a wait for each vertex comes down to. A communicator passes on the place of its absent member.
         * @type {Map<number, {box: Box, name: string, communicator: string, beside?: boolean}>}
         */
        this.placed = new Map();
    }

    /** @param {number} vertex */
    isOpen(vertex) {
        return !this.placed.has(vertex);
    }

    /**
     * @param {Box} root
     * @param {number[]} vertices
     */
    plant(root, vertices) {
        for (const vertex of vertices) {
            const name = this.graph.vertices[vertex];
            this.placed.set(vertex, { box: root, name, communicator: "" });
            if (root.kind === "stalled" || !this.communicators.has(vertex))
                root.members.push({ name, communicator: "", awaited: "" });
        }
    }

    /**
     * @param {Box} parent
     * @param {Box["kind"]} kind
     * @param {string} operator
     */
    childOf(parent, kind, operator) {
        if (parent.depth === DEEPEST_BOX) return Object.assign(parent, { chained: true });
        const own = `${kind} ${operator}`;
        const key = parent.children.has(own) || parent.children.size < MOST_BRANCHES - 1 ? own : kind;
        const child = parent.children.get(key) || newBox(kind, parent.depth + 1);
        parent.children.set(key, child);
        return child;
    }

    /**
     * Places all who wait, directly or not, for the vertices of `queue`.
     * @param {number[]} queue
     */
    spread(queue) {
        for (const vertex of queue) {
            const target = this.placed.get(vertex);
            for (const [from, , communicatorLabel, operatorLabel] of this.incoming[vertex]) {
                if (!target || !this.isOpen(from)) continue;
                queue.push(from);
                if (this.communicators.has(from)) {
                    this.placed.set(from, target);
                    continue;
                }
                const name = this.graph.vertices[from];
                const communicator = this.graph.labels[communicatorLabel], operator = this.graph.labels[operatorLabel];
                const box = target.box.depth > 0 && target.communicator === communicator
                    ? target.box : this.childOf(target.box, target.beside ? "companions" : "victims", operator);
                box.members.push({ name, communicator, awaited: target.beside ? "" : target.name });
                if (operator) box.operators.add(operator);
                this.placed.set(from, { box, name, communicator });
            }
        }
    }

    /**
     * A culprit whose link is down waits like its victims, in a communicator from which nobody is absent.
     * @param {number[]} culprits
     */
    spreadBeside(culprits) {
        const shared = [];
        for (const [from, to] of culprits.flatMap(culprit => this.outgoing[culprit])) {
            const culprit = this.placed.get(from);
            if (!culprit || !this.communicators.has(to) || !this.isOpen(to) || this.outgoing[to].length) continue;
            this.placed.set(to, { ...culprit, beside: true });
            shared.push(to);
        }
        this.spread(shared);
    }

    /**
     * The loop at which the waits from `start` end. It follows communicators, since their rings are loops in any job.
     * @param {number} start Reaches no dead end.
     */
    loopFrom(start) {
        const path = new Set();
        let vertex = start;
        while (!path.has(vertex)) {
            path.add(vertex);
            const edges = this.outgoing[vertex];
            vertex = (edges.find(edge => this.communicators.has(edge[1])) || edges[0])[1];
        }
        const walked = [...path];
        return walked.slice(walked.indexOf(vertex));
    }

    /**
     * @param {Finding[]} findings
     * @returns {Box[]} A root for each finding whose culprits are in the graph.
     */
    plantCulprits(findings) {
        const { culprits, vertices } = this.graph;
        const roots = findings.map(finding => {
            const root = newBox(finding.state === "confirmed" ? "culprit" : "suspect", 0);
            const blamed = new Set(finding.devices);
            /** @param {string} name */
            const isBlamed = name => blamed.has(name) || blamed.has(placeNamed(name).node || name);
            this.plant(root, culprits.filter(vertex => this.isOpen(vertex) && isBlamed(vertices[vertex])));
            return root;
        });
        const rest = newBox("suspect", 0);
        this.plant(rest, culprits.filter(vertex => this.isOpen(vertex)));
        this.spread([...culprits]);
        this.spreadBeside(culprits);
        return [...roots, rest];
    }

    /** @param {"absent" | "stalled"} kind */
    plantDeadEnds(kind) {
        const root = newBox(kind, 0);
        const ends = [...this.graph.vertices.keys()].filter(vertex => this.isOpen(vertex) &&
            !this.outgoing[vertex].length && this.communicators.has(vertex) === (kind === "stalled"));
        this.plant(root, ends);
        this.spread(ends);
        return root;
    }

    plantLoops() {
        const root = newBox("cycle", 0);
        for (const vertex of this.graph.vertices.keys()) {
            const loop = this.isOpen(vertex) ? this.loopFrom(vertex) : [];
            this.plant(root, loop);
            this.spread(loop);
        }
        return root;
    }
}

/**
 * @param {Verdict} verdict
 * @returns {Box[]} The roots, those of culprits first. Every device of the graph is in exactly one box.
 */
function foldWaits({ waiting_graph: graph, findings }) {
    const folder = new WaitFolder(graph);
    return [
        ...folder.plantCulprits(findings),
        folder.plantDeadEnds("absent"),
        folder.plantDeadEnds("stalled"),
        folder.plantLoops(),
    ].filter(root => root.members.length);
}
