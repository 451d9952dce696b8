// All that is known of the selected region.

/** @type {("total" | "self" | "mean" | "p50" | "p99" | "max")[]} */
const STATISTICS = HAS_BENCHMARKS ? ["total"] : ["total", "self", "mean", "p50", "p99", "max"];
const TOTAL_TITLE = HAS_BENCHMARKS ? "per iteration" : "total";

/**
 * @param {Measured} region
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

/**
 * A recursive function's mean is far more than its cost per call, so it has another title.
 * @type {(which: string, regions: Measured[]) => string}
 */
const statisticTitle = (which, regions) =>
	which === "mean" && regions.some(({ calls, outermost }) => outermost !== null && outermost < (calls ?? 0))
		? "outer mean"
	: which === "total" ? TOTAL_TITLE
			    : which;

/** @type {(region: Measured, event: number, value: Amount) => string} */
const showIn = (region, event, value) =>
	(HAS_BENCHMARKS ? showRate : showValue)(value, DATA.events[event].unit, region.figures[event][FIGURE.marks]);

/**
 * @param {?Region} region
 * @param {Measured} [old] Its old side, in a comparison.
 */
function figuresPanel(region, old)
{
	/** @type {[string, ?Measured | undefined][]} */
	const sides = [["old", old], ["new", region?.absence ? null : region]];
	const rows = SHOWN_EVENTS.flatMap(event => sides.flatMap(([word, side]) => {
		if (!side?.figures[event])
			return [];
		const title = [
			`${DATA.events[event].name}${DATA.oldRun ? `, ${word}` : ""} `,
			...markBadges(side.figures[event][FIGURE.marks])
		];
		const cells = [title, ...STATISTICS.map(which => showIn(side, event, statistic(side, event, which)))];
		return [{ style: side === old ? "dim" : "", cells }];
	}));
	const titles = STATISTICS.map(which => statisticTitle(which, sides.flatMap(([, side]) => side ?? [])));
	return make("div", "figures", plainTable(["event", ...titles], rows),
		    make("p", "small", region?.facts?.join(" \u00b7 ")));
}

/**
 * @param {HTMLElement} holder
 * @param {string} name Of the callee. If it is empty, so is the holder.
 * @param {string[]} titles
 * @param {Child[][]} [rows]
 */
function showCallers(holder, name, titles, rows)
{
	const list = rows?.length ? plainTable(["called by", ...titles], rows.map(cells => ({ cells })))
				  : make("p", "small", "No caller was recorded.");
	holder.replaceChildren(...name ? [make("h3", "", "Callers of ", nameText(name)), list] : []);
}

/**
 * The regions that this one ran directly inside.
 * @param {Region} region
 * @param {number} event
 * @param {(name: string) => Child} link
 */
function parentsPanel(region, event, link)
{
	/** @type {Map<string, {calls: number, total: Amount}>} */
	const parents = new Map();
	for (const node of DATA.tree.filter(({ name }) => name === region.name)) {
		const name = DATA.tree[node.parent ?? -1]?.name ?? "", total = node.totals[event] ?? null;
		const sum = parents.get(name) ?? { calls: 0, total: 0 };
		parents.set(name, {
			calls: sum.calls + (node.calls ?? 0),
			total: total === null || sum.total === null ? null : sum.total + total
		});
	}
	if (![...parents.keys()].some(Boolean))
		return null;
	const holder = make("div", "callers");
	const rows =
		[...parents]
			.sort(([, a], [, b]) => (b.total ?? 0) - (a.total ?? 0))
			.map(([
				     name, { calls, total }
			     ]) => [name ? link(name) : "no region", showCount(calls), showIn(region, event, total)]);
	showCallers(holder, region.name, ["calls", DATA.events[event].name], rows);
	return holder;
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

/**
 * @param {?Region} region
 * @param {number} event
 * @param {(name: string) => Child} link To another region.
 * @param {Pair} [pair]
 */
function detailCard(region, event, link, pair)
{
	const name = region?.name ?? pair?.name ?? "";
	const work = HAS_BENCHMARKS ? showMany(region?.iterations ?? null, "iteration")
				    : showMany(region?.calls ?? null, "call");
	const calls = region ? region.absence ?? work : pair?.absence;
	const outermost = region?.outermost !== region?.calls && `${showCount(region?.outermost ?? null)} outermost`;
	const before = pair?.old && pair.old.calls !== region?.calls && `${showMany(pair.old.calls, "call")} before`;
	const summary = make("span", "dim", [region?.place, calls, outermost, before].filter(Boolean).join(" \u00b7 "));
	const code = region?.code && codePanels(region, region.code), isMeasured = region && !region.absence;
	/** @type {(growth: Growth) => HTMLElement} */
	const growthPanel = ({ grid, paths }) => make("div", "growth", make("h3", "", "What changed"),
						      gridTable(grid, cell => code?.table.link(cell) ?? nameText(cell)),
						      paths.map(path => make("p", "name small", path)));
	/** @type {Child[]} */
	const panels = pair?.growths?.map(growthPanel) ?? [];
	panels.push((isMeasured || pair?.old) && figuresPanel(region, pair?.old));
	if (isMeasured)
		panels.push(histogramPanel(region.figures[event], event),
			    region.topdown && topdownPanel(region.topdown), parentsPanel(region, event, link),
			    threadsPanel(region), groupsPanel(region, event), slowestPanel(region));
	return card(nameText(name), [summary], shortName(name) !== name && make("p", "name small", name),
		    notes(region?.remarks), notes(pair?.remarks), make("div", "panels", panels, code?.panels));
}
