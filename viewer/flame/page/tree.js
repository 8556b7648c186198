// tree.js: the call tree, or its inverse, built only as far as it is looked at.
//
// A node is a range of one array of stacks. Opening it sorts that range by the next frame, so the
// work follows what is on the screen and not the millions of frames that a profile can hold.
/* exported Tree */

/** Names that are no index of a graph's texts. */
const ROOT = -1, GROUP = -2;

class TreeNode {
    depth = 0;

    /**
     * @param {TreeNode | null} parent
     * @param {number} name An index of the graph's texts, ROOT, or GROUP for a run of siblings.
     * @param {number} start
     * @param {number} end
     * @param {number} weight
     */
    constructor(parent, name, start, end, weight) {
        this.parent = parent;
        this.name = name;
        if (parent)
            this.depth = parent.depth + 1;
        this.start = start;
        this.end = end;
        this.weight = weight;
        /** @type {TreeNode[] | null} The heaviest first; of a group, its members. */
        this.children = null;
        /** @type {Sum | null} */
        this.total = null;
    }

    /** @returns {TreeNode[]} From the root down to this node. */
    path() {
        const nodes = [];
        for (let node = /** @type {TreeNode | null} */ (this); node; node = node.parent)
            nodes.push(node);
        return nodes.reverse();
    }
}

class Tree {
    /**
     * @param {Graph} graph
     * @param {Measure} measure
     * @param {boolean} isInverted
     */
    constructor(graph, measure, isInverted) {
        this.graph = graph;
        this.measure = measure;
        this.isInverted = isInverted;
        this.order = measure.stacks.slice();
        const weight = measure.weights.reduce((sum, each) => sum + each, 0);
        this.root = new TreeNode(null, ROOT, 0, this.order.length, weight);
        // Room for open(). The last two are by name, and all zero between calls.
        this.nextNames = new Uint32Array(this.order.length);
        this.unsorted = new Uint32Array(this.order.length);
        this.nameWeights = new Float64Array(graph.texts.length + 1);
        this.nameSlots = new Uint32Array(graph.texts.length + 1);
    }

    /**
     * @param {number} stack
     * @param {number} depth From 1.
     * @returns {number} The site, or -1 if the stack is not as deep.
     */
    siteAt(stack, depth) {
        const start = this.graph.starts[stack], end = this.graph.starts[stack + 1];
        if (depth > end - start)
            return -1;
        return this.graph.frames[this.isInverted ? end - depth : start + depth - 1];
    }

    /**
     * @param {TreeNode} node
     * @returns {Uint32Array} In an order that changes as nodes are opened.
     */
    stacks(node) {
        return this.order.subarray(node.start, node.end);
    }

    /**
     * @param {TreeNode} node
     * @returns {TreeNode[]} Its children.
     */
    open(node) {
        if (node.children)
            return node.children;
        const { order, nextNames, unsorted, nameWeights, nameSlots } = this;
        const { siteNames, texts } = this.graph, weights = this.measure.weights;
        const ended = texts.length, names = [];
        for (let index = node.start; index < node.end; index++) {
            const stack = order[index], site = this.siteAt(stack, node.depth + 1);
            const name = site < 0 ? ended : siteNames[site];
            unsorted[index] = stack;
            nextNames[index] = name;
            nameWeights[name] += weights[stack];
            if (nameSlots[name]++ === 0 && name !== ended)
                names.push(name);
        }
        names.sort((a, b) => nameWeights[b] - nameWeights[a] || a - b);

        let end = node.start;
        node.children = names.map(name => {
            const start = end;
            end += nameSlots[name];
            nameSlots[name] = start;
            return new TreeNode(node, name, start, end, nameWeights[name]);
        });
        nameSlots[ended] = end;
        for (let index = node.start; index < node.end; index++)
            order[nameSlots[nextNames[index]]++] = unsorted[index];
        for (const name of [...names, ended])
            nameSlots[name] = nameWeights[name] = 0;
        return node.children;
    }

    /**
     * @param {TreeNode[]} siblings Neighbours, in their order.
     * @returns {TreeNode} One node that stands for them all.
     */
    group(siblings) {
        const first = siblings[0], last = siblings[siblings.length - 1];
        const weight = siblings.reduce((sum, node) => sum + node.weight, 0);
        const group = new TreeNode(first.parent, GROUP, first.start, last.end, weight);
        group.children = siblings;
        return group;
    }

    /**
     * @param {TreeNode} node
     * @returns {string}
     */
    title(node) {
        if (node.name === GROUP)
            return formatCount(this.open(node).length, "narrow frame");
        return node.name === ROOT ? "all" : this.graph.texts[node.name];
    }

    /**
     * @param {TreeNode} node
     * @returns {Sum}
     */
    total(node) {
        return node.total || (node.total = this.measure.sum(this.stacks(node)));
    }

    /**
     * @param {TreeNode} node
     * @returns {Sum} Of the stacks that end at this node.
     */
    self(node) {
        const last = this.open(node).slice(-1)[0];
        return this.measure.sum(this.order.subarray(last ? last.end : node.start, node.end));
    }

    /**
     * @param {TreeNode} node Of a function.
     * @returns {{site: Site, weight: number}[]} Where in it the stacks are, the heaviest first.
     */
    sites(node) {
        const weights = new Float64Array(this.graph.sites.length), found = [];
        for (let index = node.start; index < node.end; index++) {
            const stack = this.order[index], site = this.siteAt(stack, node.depth);
            if (!weights[site] && this.measure.weights[stack])
                found.push(site);
            weights[site] += this.measure.weights[stack];
        }
        return found.map(site => ({ site: this.graph.sites[site], weight: weights[site] }))
            .sort((a, b) => b.weight - a.weight);
    }

    /**
     * @param {string[]} titles Of the nodes below the root.
     * @returns {TreeNode} The deepest node on that path that has any width.
     */
    follow(titles) {
        let node = this.root;
        for (const title of titles) {
            const child = this.open(node).find(each => each.weight && this.title(each) === title);
            if (!child)
                break;
            node = child;
        }
        return node;
    }
}
