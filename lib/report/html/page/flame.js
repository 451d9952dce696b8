// Flame graphs, with callers above their callees.

const FRAME_HEIGHT = 23;
const NARROWEST_FRAME = 0.002; // Of the graph. Narrower ones appear on zooming in.
const NARROWEST_LABEL = 0.03;

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {number} weight
 * @property {?Frame} parent
 * @property {Frame[]} children
 * @property {() => string} describe
 */

/** @type {(name: string, parent: ?Frame) => Frame} */
const addFrame = (name, parent) => {
	const frame = { name, weight: 0, parent, children: [], describe: () => "" };
	parent?.children.push(frame);
	return frame;
};

/** @param {number} event */
function framesOfTree(event)
{
	const root = addFrame("all regions", null), unit = DATA.events[event].unit;
	const marks = new Map(REGIONS.map(region => [region.name, region.figures[event][FIGURE.marks]]));
	const frames = [root];
	for (const node of DATA.tree) {
		const frame = addFrame(node.name, frames[(node.parent ?? -1) + 1] ?? root);
		const [total, own] = [node.totals[event] ?? null, node.selves[event] ?? null];
		frame.weight = total ?? 0;
		frame.describe = () =>
			`${showValue(total, unit, marks.get(node.name))} total, ` +
			`${showValue(own, unit, marks.get(node.name))} self, ${showMany(node.calls, "call")}`;
		frames.push(frame);
	}
	root.weight = root.children.reduce((sum, child) => sum + child.weight, 0);
	const rootMarks = root.children.reduce((all, child) => all | (marks.get(child.name) ?? 0), 0);
	root.describe = () => root.weight ? showValue(root.weight, unit, rootMarks) : "nothing to draw for this event";
	return root;
}

/** @param {Samples} samples */
function framesOfSamples(samples)
{
	const root =
		addFrame(samples.regions.length ? `samples in ${samples.regions.join(", ")}` : "all samples", null);
	/** @type {(frame: Frame, count: number) => void} */
	const weigh = (frame, count) => {
		frame.weight += count;
		frame.describe = () =>
			`${showMany(frame.weight, "sample")}, ${showValue(frame.weight / (root.weight || 1), "share")}`;
	};
	weigh(root, 0);
	for (const [count, indices] of samples.stacks) {
		let frame = root;
		weigh(root, count);
		for (const { name } of indices.map(index => samples.functions[index])) {
			frame = frame.children.find(child => child.name === name) ?? addFrame(name, frame);
			weigh(frame, count);
		}
	}
	return root;
}

/** @type {(name: string, contexts: Contexts) => Frame} */
const framesOfContexts = (name, { names, frames, total }) => {
	const root = addFrame(`all of ${name}`, null), all = [root];
	root.weight = total;
	root.describe = () => showMany(total, "instruction");
	for (const [parent, index, inclusive, own] of frames) {
		const frame = addFrame(names[index], all[parent]);
		frame.weight = inclusive;
		frame.describe = () => `${showMany(inclusive, "instruction")}, ${showValue(inclusive / total, "share")}, ` + `${showCount(own)} of its own`;
		all.push(frame);
	}
	return root;
};

/**
 * A name keeps its colour wherever it appears.
 * @param {string} name
 */
function hueOf(name)
{
	return [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 9973, 7) % 44 + 6;
}

class FlameGraph
{
	/** @param {Frame} root */
	constructor(root)
	{
		/** @type {Map<Frame, HTMLElement>} */
		this.drawn = new Map();
		this.root = root;
		this.rows = 0;
		this.frames = make("div", "frames");
		this.status = make("p", "status name small");
		this.element = make("div", "", make("div", "scroll", this.frames), this.status);
		this.show(root);
	}

	/** @param {Frame} root */
	show(root)
	{
		this.root = root;
		this.zoom(root);
	}

	/** @param {Frame} widest */
	zoom(widest)
	{
		const above = [];
		for (let frame = widest.parent; frame; frame = frame.parent)
			above.unshift(frame);
		this.rows = 0;
		this.drawn.clear();
		this.frames.replaceChildren();
		above.forEach((frame, depth) => this.draw(frame, 0, 1, depth).classList.add("above"));
		const queue = [{ frame: widest, left: 0, width: 1, depth: above.length }];
		for (let { frame, left, width, depth } of queue) {
			this.draw(frame, left, width, depth);
			// With the probes' cost taken out, children can add up to a little more than their parent.
			const whole =
				Math.max(frame.weight, frame.children.reduce((sum, child) => sum + child.weight, 0));
			const narrow = [];
			for (const child of frame.children.sort((a, b) => b.weight - a.weight)) {
				const part = width * child.weight / whole;
				if (part >= NARROWEST_FRAME) {
					queue.push({ frame: child, left, width: part, depth: depth + 1 });
					left += part;
				} else if (part > 0) {
					narrow.push(part);
				}
			}
			this.drawNarrow(narrow, left, depth + 1);
		}
		this.frames.style.height = `${this.rows * FRAME_HEIGHT}px`;
		this.drawn.get(this.root)?.classList.add("above");
		this.drawn.get(widest)?.setAttribute("tabindex", "0");
		this.status.textContent = `${widest.name}: ${widest.describe()}`;
	}

	/**
	 * @param {Frame} frame
	 * @param {number} left
	 * @param {number} width
	 * @param {number} depth
	 */
	draw(frame, left, width, depth)
	{
		const element = button(width > NARROWEST_LABEL ? frame.name : "", "", () => this.enter(frame));
		element.title = `${frame.name}: ${frame.describe()}`;
		element.tabIndex = -1;
		element.style.setProperty("--hue", `${hueOf(frame.name)}`);
		element.onfocus = element.onmouseenter = () => this.status.textContent = element.title;
		element.onkeydown = event => this.onKey(event, frame);
		this.drawn.set(frame, element);
		return this.place(element, left, width, depth);
	}

	/**
	 * One bar for them all, as a gap would read as the caller's own time.
	 * @param {number[]} widths
	 * @param {number} left
	 * @param {number} depth
	 */
	drawNarrow(widths, left, depth)
	{
		const width = widths.reduce((sum, part) => sum + part, 0);
		const text = `${showCount(widths.length)} too narrow to draw`;
		if (width >= NARROWEST_FRAME)
			this.place(make("span", "above", width > NARROWEST_LABEL && text), left, width, depth).title =
				text;
	}

	/**
	 * @param {HTMLElement} element
	 * @param {number} left
	 * @param {number} width
	 * @param {number} depth
	 */
	place(element, left, width, depth)
	{
		element.style.left = percent(left);
		element.style.width = percent(width);
		element.style.top = `${depth * FRAME_HEIGHT}px`;
		this.rows = Math.max(this.rows, depth + 1);
		return this.frames.appendChild(element);
	}

	/** @param {Frame} frame */
	enter(frame)
	{
		this.zoom(frame);
		this.drawn.get(frame)?.focus();
	}

	/**
	 * @param {KeyboardEvent} event
	 * @param {Frame} frame
	 */
	onKey(event, frame)
	{
		const siblings = frame.parent?.children ?? [], at = siblings.indexOf(frame);
		/** @type {Record<string, ?Frame>} */
		const moves = {
			ArrowUp: frame.parent,
			ArrowDown: frame.children[0],
			ArrowLeft: siblings[at - 1],
			ArrowRight: siblings[at + 1]
		};
		if (event.key === "Escape")
			this.enter(this.root);
		if (!(event.key in moves))
			return;
		event.preventDefault();
		const target = moves[event.key], next = target && this.drawn.get(target);
		if (!next)
			return;
		this.frames.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
		next.tabIndex = 0;
		next.focus();
	}
}

/** @type {(title: string, graph: FlameGraph, control: Child) => HTMLElement} */
const flameCard = (title, graph, control) =>
	card(title, [make("span", "small", "Click or Enter zooms in, Esc out; arrows move"), control], graph.element);

function treeCard()
{
	const graph = new FlameGraph(framesOfTree(DATA.leading));
	const picker = eventPicker(event => graph.show(framesOfTree(event)));
	return flameCard(DATA.oldRun ? "How the new regions nest" : "How the regions nest", graph, picker);
}
