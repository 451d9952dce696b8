// Flame graphs, with callers above their callees.

const FRAME_HEIGHT = 23;
const NARROWEST_FRAME = 0.002; // Of the graph. Narrower ones appear on zooming in.
const NARROWEST_LABEL = 4;     // In letters.
const LETTER_WIDTH = 7.3;

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {number} number Its place in the address. The root is 0.
 * @property {number} weight
 * @property {?Frame} parent
 * @property {Frame[]} children
 * @property {() => string} describe
 */

/** @type {(frames: Frame[], name: string, parent: ?Frame) => Frame} */
const addFrame = (frames, name, parent) => {
	const frame = { name, number: frames.length, weight: 0, parent, children: [], describe: () => "" };
	parent?.children.push(frame);
	frames.push(frame);
	return frame;
};

/** @type {(frame: Frame, name: string) => boolean} */
const holdsName = (frame, name) => {
	const queue = [frame];
	for (const each of queue) {
		if (each.name === name)
			return true;
		each.children.forEach(child => queue.push(child));
	}
	return false;
};

/** @param {number} event */
function framesOfTree(event)
{
	/** @type {Frame[]} */
	const frames = [];
	const root = addFrame(frames, "all regions", null), unit = DATA.events[event].unit;
	const marks = new Map(REGIONS.map(region => [region.name, region.figures[event][FIGURE.marks]]));
	for (const node of DATA.tree) {
		const frame = addFrame(frames, node.name, frames[(node.parent ?? -1) + 1] ?? root);
		const [total, own] = [node.totals[event] ?? null, node.selves[event] ?? null];
		frame.weight = total ?? 0;
		frame.describe = () =>
			`${showValue(total, unit, marks.get(node.name))} total, ` +
			`${showValue(own, unit, marks.get(node.name))} self, ${showMany(node.calls, "call")}`;
	}
	root.weight = root.children.reduce((sum, child) => sum + child.weight, 0);
	const rootMarks = root.children.reduce((all, child) => all | (marks.get(child.name) ?? 0), 0);
	root.describe = () => root.weight ? showValue(root.weight, unit, rootMarks) : "nothing to draw for this event";
	return frames;
}

/** @param {Samples} samples */
function framesOfSamples(samples)
{
	/** @type {Frame[]} */
	const frames = [];
	const root = addFrame(
		frames, samples.regions.length ? `samples in ${samples.regions.join(", ")}` : "all samples", null);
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
			frame = frame.children.find(child => child.name === name) ?? addFrame(frames, name, frame);
			weigh(frame, count);
		}
	}
	return frames;
}

/** @type {(name: string, contexts: Contexts) => Frame[]} */
const framesOfContexts = (name, { names, frames, total }) => {
	/** @type {Frame[]} */
	const all = [];
	const root = addFrame(all, `all of ${shortName(name)}`, null);
	root.weight = total;
	root.describe = () => showMany(total, "instruction");
	for (const [parent, index, inclusive, own] of frames) {
		const frame = addFrame(all, names[index], all[parent]);
		frame.weight = inclusive;
		frame.describe = () =>
			`${showMany(inclusive, "instruction")}, ${showValue(inclusive / total, "share")}, ` +
			`${showCount(own)} of its own`;
	}
	return all;
};

/**
 * A name keeps its colour wherever it appears.
 * @param {string} name
 */
function hueOf(name)
{
	return [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 9973, 7) % 44 + 6;
}

/**
 * Namespaces give way first, as neighbours tend to share them.
 * @param {string} name
 * @param {number} letters
 */
function labelOf(name, letters)
{
	let label = shortName(name);
	for (let prefix; label.length > letters - 1 && (prefix = /^[\w ]+(<[^<>]*>)?::/.exec(label));)
		label = label.slice(prefix[0].length);
	return letters > NARROWEST_LABEL ? label : "";
}

/** @template Item */
class FlameGraph
{
	/**
	 * @param {string} zoomKey
	 * @param {() => Frame[]} framesOf For the chosen event, by number.
	 * @param {LongTable<Item>} table A click on a frame selects its row there.
	 */
	constructor(zoomKey, framesOf, table)
	{
		this.zoomKey = zoomKey;
		this.table = table;
		/** @type {Frame[]} */
		this.all = [];
		/** @type {Map<Frame, HTMLElement>} */
		this.drawn = new Map();
		/** @type {Frame[][]} */
		this.rows = [];
		/** @type {{element: HTMLElement, frames: Frame[]}[]} */
		this.narrow = [];
		this.selected = "";
		this.letters = 0; // That fit in a row.
		this.frames = make("div", "frames");
		this.box = make("div", "scroll", this.frames);
		this.status = make("p", "status name small");
		this.selection = make("p", "selection small");
		this.reset = button("Reset zoom", "control reset", () => this.enter(this.all[0]));
		this.controls = [
			make("span", "small hint", "Click or Enter selects and zooms, Esc resets, arrows move"),
			this.reset
		];
		this.element = make("div", "", this.box, this.status, this.selection);
		follow(this.element, ["event"], () => this.all = framesOf());
		follow(this.element, ["event", zoomKey], () => this.zoom());
	}

	widest()
	{
		const frame = this.all[Number(viewed(this.zoomKey))];
		return frame?.weight ? frame : this.all[0];
	}

	/**
	 * Zooms out if no frame of this name would show.
	 * @param {string} name
	 * @returns {Choices}
	 */
	zoomToShow(name)
	{
		const shows =
			[...this.drawn.keys()].some(frame => frame.name === name) || holdsName(this.widest(), name);
		return shows ? {} : { [this.zoomKey]: "" };
	}

	/** @param {string} name */
	highlight(name)
	{
		this.selected = name;
		for (const [frame, element] of this.drawn)
			element.classList.toggle("selected", frame.number > 0 && frame.name === name);
		const isDrawn = Boolean(this.frames.querySelector("button.selected"));
		for (const { element, frames } of this.narrow)
			element.classList.toggle("selected", !isDrawn && frames.some(frame => holdsName(frame, name)));
		const first = this.frames.querySelector(".selected");
		if (first && !this.frames.contains(document.activeElement))
			scrollWithin(this.box, first);
		this.selection.replaceChildren(...name ? ["Selected: ", this.table.link(name), isDrawn ? "" : ", which has no frame wide enough to draw here"] : []);
	}

	zoom()
	{
		const widest = this.widest(), hadFocus = this.frames.contains(document.activeElement), above = [];
		for (let frame = widest.parent; frame; frame = frame.parent)
			above.unshift(frame);
		this.letters = this.box.clientWidth / LETTER_WIDTH;
		this.rows = [];
		this.narrow = [];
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
					narrow.push(child);
				}
			}
			this.drawNarrow(narrow, left,
					width * narrow.reduce((sum, child) => sum + child.weight, 0) / whole,
					depth + 1);
		}
		this.frames.style.height = `${this.rows.length * FRAME_HEIGHT}px`;
		this.drawn.get(this.all[0])?.classList.add("above");
		this.drawn.get(widest)?.setAttribute("tabindex", "0");
		this.status.textContent = `${shortName(widest.name)}: ${widest.describe()}`;
		this.reset.disabled = !widest.parent;
		this.highlight(this.selected);
		if (hadFocus)
			this.drawn.get(widest)?.focus();
	}

	/**
	 * @param {Frame} frame
	 * @param {number} left
	 * @param {number} width
	 * @param {number} depth
	 */
	draw(frame, left, width, depth)
	{
		const element = button(labelOf(frame.name, width * this.letters), "", () => this.enter(frame));
		element.title = `${frame.name}: ${frame.describe()}`;
		element.tabIndex = -1;
		element.style.setProperty("--hue", `${hueOf(frame.name)}`);
		element.onfocus = element.onmouseenter = () => this.status.textContent =
			`${shortName(frame.name)}: ${frame.describe()}`;
		element.onkeydown = event => this.onKey(event, frame);
		this.drawn.set(frame, element);
		this.place(element, left, width, depth);
		this.rows[depth].push(frame);
		return element;
	}

	/**
	 * One bar for them all, as a gap would read as the caller's own time.
	 * @param {Frame[]} frames
	 * @param {number} left
	 * @param {number} width
	 * @param {number} depth
	 */
	drawNarrow(frames, left, width, depth)
	{
		if (!(width >= NARROWEST_FRAME))
			return;
		const text = `${showCount(frames.length)} too narrow to draw`;
		const element = Object.assign(make("span", "above", width * this.letters > NARROWEST_LABEL && text),
					      { title: text });
		this.place(element, left, width, depth);
		this.narrow.push({ element, frames });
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
		this.rows[depth] = this.rows[depth] ?? [];
		this.frames.append(element);
	}

	/** @param {Frame} frame */
	enter(frame)
	{
		const zoom = { [this.zoomKey]: frame.number ? `${frame.number}` : "" };
		const item = frame.parent && this.table.named(frame.name), top = this.box.getBoundingClientRect().top;
		item ? this.table.choose(item, zoom) : go(zoom);
		scrollBy(0, this.box.getBoundingClientRect().top - top); // What is above may have another height now.
		this.focus(frame);
	}

	/** @param {Frame} frame */
	focus(frame)
	{
		this.frames.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
		this.drawn.get(frame)?.setAttribute("tabindex", "0");
		this.drawn.get(frame)?.focus();
	}

	/**
	 * An arrow prefers a frame that is drawn, and otherwise zooms to the one that it leads to.
	 * @param {KeyboardEvent} event
	 * @param {Frame} frame
	 */
	onKey(event, frame)
	{
		const row = this.rows.find(frames => frames.includes(frame)) ?? [],
		      siblings = frame.parent?.children ?? [];
		/** @type {(step: number) => Frame} */
		const beside = step => row[row.indexOf(frame) + step] ?? siblings[siblings.indexOf(frame) + step];
		/** @type {Record<string, ?Frame>} */
		const moves = {
			ArrowUp: frame.parent,
			ArrowDown: frame.children.find(child => this.drawn.has(child)) ?? frame.children[0],
			ArrowLeft: beside(-1),
			ArrowRight: beside(1)
		};
		if (event.key === "Escape")
			this.enter(this.all[0]);
		if (!(event.key in moves) || event.altKey) // Alt and Left is Back.
			return;
		event.preventDefault();
		const target = moves[event.key];
		if (target && this.drawn.has(target))
			this.focus(target);
		else if (target?.weight)
			this.enter(target);
	}
}
