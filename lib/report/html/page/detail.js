// All that is known of the selected region.

/** @type {("total" | "self" | "mean" | "p50" | "p99" | "max")[]} */
const STATISTICS = ["total", "self", "mean", "p50", "p99", "max"];

/**
 * @param {Region} region
 * @param {number} event
 * @param {typeof STATISTICS[number]} which
 */
function statistic(region, event, which)
{
	const figure = region.figures[event], total = figure[FIGURE.total];
	if (which !== "mean")
		return figure[FIGURE[which]];
	return total !== null && region.outermost ? total / region.outermost : null;
}

/** @type {(region: Region, event: number, value: Amount) => string} */
const showIn = (region, event, value) => showValue(value, DATA.events[event].unit, region.figures[event][FIGURE.marks]);

/** @type {(title: string, ...content: Child[]) => HTMLElement} */
const panel = (title, ...content) => make("div", "", make("h3", "", title), content);

/** @param {Region} region */
function figuresPanel(region)
{
	const rows = SHOWN_EVENTS.map(event => {
		const title = [`${DATA.events[event].name} `, ...markBadges(region.figures[event][FIGURE.marks])];
		return {
			cells: [
				title,
				...STATISTICS.map(which => showIn(region, event, statistic(region, event, which)))
			]
		};
	});
	return make("div", "", plainTable([DATA.oldRun ? "new" : "event", ...STATISTICS], rows),
		    make("p", "small", region.facts?.join(" \u00b7 ")));
}

/** @param {Region} region */
function threadsPanel(region)
{
	const rows = region.threads?.map(({ name, calls, totals }) => {
		return {
			cells: [name, showCount(calls), ...SHOWN_EVENTS.map(i => showIn(region, i, totals[i] ?? null))]
		};
	});
	const titles = ["thread", "calls", ...SHOWN_EVENTS.map(event => DATA.events[event].name)];
	return rows && panel("By thread", plainTable(titles, rows));
}

/** @param {Region} region */
function contextsPanel({ name, contexts })
{
	return contexts && make("div", "wide", make("h3", "", "Instructions by call stack"),
				new FlameGraph(framesOfContexts(name, contexts)).element, notes(contexts.note ? [contexts.note] : []));
}

/**
 * The listing is the one that `annotate` prints, in which a line has at most one colour.
 * @param {Region} region
 */
function listingPanel({ listing })
{
	if (!listing)
		return make("p", "wide small",
			    "Only the first regions have their blocks here; perforate annotate shows any.");
	/** @type {Record<string, string>} */
	const tones = { 1: "bold", 2: "dim", 31: "bad", 32: "good", 33: "warning" };
	const lines = listing.trimEnd().split("\n").map(line => {
		const [, code, text] = /^\x1b\[(\d+)m([^]*)\x1b\[0m$/.exec(line) ?? ["", "", line];
		return make("div", tones[code], text);
	});
	const box = make("div", "listing", lines);
	box.tabIndex = 0;
	return make("div", "wide", make("h3", "", "Counted blocks"), box);
}

/**
 * @param {HTMLElement} holder
 * @param {?Region} region
 * @param {number} event
 * @param {Pair} [pair]
 */
function showDetail(holder, region, event, pair)
{
	const title = make("span", "name", region?.name ?? pair?.name);
	const calls = region ? region.absence ?? showMany(region.calls, "call") : pair?.absence;
	const outermost = region?.outermost !== region?.calls && `${showCount(region?.outermost ?? null)} outermost`;
	const summary = make("span", "dim", [region?.place, calls, outermost].filter(Boolean).join(" \u00b7 "));
	/** @type {Child[]} */
	const panels = (pair?.growths ?? []).map(({ grid, paths }) => panel("What changed", gridTable(grid), ...paths.map(path => make("p", "name small", path))));
	if (region && !region.absence)
		panels.unshift(figuresPanel(region), histogramPanel(region.figures[event], event),
			       region.topdown && topdownPanel(region.topdown), threadsPanel(region),
			       groupsPanel(region, event), slowestPanel(region));
	if (region?.functions)
		panels.push(panel("By function", gridTable(region.functions)), region.callGraph && panel("Calls", gridTable(region.callGraph)),
region.misses && panel("Simulated misses", gridTable(region.misses)), contextsPanel(region), listingPanel(region));
	holder.replaceChildren(card(title, [summary], notes(region?.remarks),
				    notes(pair?.oldNotes?.map(note => `old: ${note}`)), make("div", "panels", panels)));
}
