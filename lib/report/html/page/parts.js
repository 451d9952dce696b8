// Elements, and numbers as people read them. Text only ever becomes text nodes, so no name can be taken for markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Child | Child[])[]} children
 */
function make(tag, className = "", ...children)
{
	const element = document.createElement(tag);
	if (className)
		element.className = className;
	for (const child of children.flat())
		if (child)
			element.append(child);
	return element;
}

/** @type {(text: string, className: string, action: () => void) => HTMLButtonElement} */
const button = (text, className, action) => Object.assign(make("button", className, text), { onclick: action });

/** @type {(title: Child, controls: Child[], ...content: (Child | Child[])[]) => HTMLElement} */
const card = (title, controls, ...content) =>
	make("section", "", make("div", "bar", make("h2", "", title), controls), ...content);

/** @type {(fraction: number) => string} */
const percent = fraction => `${100 * Math.min(Math.max(fraction || 0, 0), 1)}%`;

/** @type {(title: Child, ...content: (Child | Child[])[]) => HTMLElement} */
const panel = (title, ...content) => make("div", "", make("h3", "", title), ...content);

/**
 * Lines that show on a click, and in print.
 * @param {string} summary
 * @param {HTMLElement[]} lines
 */
function folded(summary, lines)
{
	const details = make("details", "", make("summary", "small", summary), lines);
	follow(details, [], () => details.open = isPrinting);
	return lines.length > 0 && details;
}

/**
 * Unlike scrollIntoView, this leaves the page itself where it is.
 * @param {HTMLElement} box
 * @param {Element} element
 * @param {number} covered The height of what sticks to the top of the box.
 */
function scrollWithin(box, element, covered = 0)
{
	const top = box.getBoundingClientRect().top, place = element.getBoundingClientRect();
	if (place.top < top + covered)
		box.scrollTop += Math.floor(place.top - top - covered);
	else if (place.bottom > top + box.clientHeight)
		box.scrollTop += Math.ceil(place.bottom - top - box.clientHeight);
}

// Choosing an event takes back each table's own sort, so that all rank by it.
function eventPicker()
{
	const select = make("select", "control", SHOWN_EVENTS.map(event => new Option(DATA.events[event].name)));
	const sorts = { "group-sort": "", "function-sort": "", ...DATA.oldRun ? {} : { sort: "" } };
	select.setAttribute("aria-label", "Event");
	select.onchange = () => go({ event: DATA.events[SHOWN_EVENTS[select.selectedIndex]].name, ...sorts });
	select.hidden = SHOWN_EVENTS.length < 2;
	const printed = make("span", "printed small"), picker = make("span", "", select, printed);
	follow(picker, ["event"], () => {
		select.selectedIndex = SHOWN_EVENTS.indexOf(viewedEvent());
		printed.textContent = DATA.events[viewedEvent()]?.name;
	});
	return picker;
}

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @type {(count: Amount) => string} */
const showCount = count => count === null ? "\u2013" : GROUPED.format(count);

/** @type {(count: Amount, noun: string) => string} */
const showMany = (count, noun) => `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * To three figures, in the largest unit that leaves at least 1.
 * @param {number} value
 * @param {string[]} units
 */
function inUnits(value, units)
{
	let unit = 0;
	for (; unit + 1 < units.length && value >= 999.5; unit++)
		value /= 1000;
	return `${value.toFixed(value >= 99.95 || !unit ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

/**
 * As in the terminal: "~" before an estimate, and ">" before a partial figure.
 * @param {Amount} value
 * @param {string} unit
 * @param {number} marks
 */
function showValue(value, unit, marks = 0)
{
	if (value === null)
		return showCount(null);
	const sign = signOf(marks);
	if (unit === "share")
		return `${sign}${(100 * value).toFixed(1)}%`;
	if (unit === "ns")
		return sign + inUnits(value, ["ns", "\u00b5s", "ms", "s"]);
	if (value >= 999999.5)
		return sign + inUnits(value, ["", "k", "M", "G", "T", "P"]);
	return sign + (value >= 100 ? showCount(Math.round(value)) : Number(value.toPrecision(3)));
}

/**
 * A cost per unit keeps three figures, however small it is.
 * @param {Amount} value
 * @param {string} unit
 * @param {number} marks
 */
function showRate(value, unit, marks)
{
	if (!value || value >= 99.95)
		return showValue(value, unit, marks);
	return `${signOf(marks)}${value.toPrecision(3)}${unit === "ns" ? " ns" : ""}`;
}

/** @type {(marks: number) => string} */
const signOf = marks => !marks ? "" : markNames(marks).includes("partial") ? ">" : "~";

/** @type {(marks: number) => string[]} */
const markNames = marks => MARKS.filter((_, bit) => (marks >> bit) & 1);

/** @type {(marks: number) => HTMLElement[]} */
const markBadges = marks => markNames(marks).map(mark => make("span", "badge warning", mark));

/** @type {(texts: string[] | undefined) => HTMLElement[]} */
const notes = texts => (texts ?? []).map(text => make("p", "note", text));
