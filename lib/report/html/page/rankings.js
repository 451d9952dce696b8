// The three long tables: of regions, of changes and of sampled functions.

/**
 * @param {number} event
 * @returns {Column<Region>}
 */
function unitColumn(event)
{
	/** @type {(region: Region) => Amount} */
	const key = region => {
		const total = statistic(region, event, "total");
		return total !== null && region.units?.[0] ? total / region.units[0] : null;
	};
	/** @type {(region: Region) => number} */
	const marks = region =>
		region.figures[event][FIGURE.marks] | (region.units?.[1] ? 1 << MARKS.indexOf("approximate") : 0);
	return {
		title: "per unit",
		key,
		show: region => showRate(key(region), DATA.events[event].unit, marks(region))
	};
}

/**
 * @param {number} event
 * @param {Region[]} regions Or the groups of one.
 * @returns {Column<Region>[]}
 */
function regionColumns(event, regions = REGIONS)
{
	const most = regions.reduce((sofar, region) => Math.max(sofar, statistic(region, event, "total") ?? 0), 0);
	/** @type {(region: Region) => Child} */
	const share = region => {
		const total = statistic(region, event, "total");
		return total !== null && !region.absence && meter(total / most);
	};
	/** @type {(region: Region) => Child} */
	const shape = region => {
		const spread = region.figures[event][FIGURE.spread];
		return spread && bins(spread, DATA.events[event].unit, true);
	};
	/** @type {(region: Region) => Child[]} */
	const flags = ({ absence, figures, remarks }) => {
		const count = remarks && make("span", "badge warning", showMany(remarks.length, "note"));
		return [absence && make("span", "badge", absence), ...markBadges(figures[event][FIGURE.marks]), count];
	};
	/** @type {(region: Region) => Amount} */
	const work = region => region.iterations ?? region.calls;
	/** @type {Column<Region>[]} */
	const figures = STATISTICS.map(title => {
		/** @type {(region: Region) => Amount} */
		const key = region => statistic(region, event, title);
		return {
			title: statisticTitle(title, regions),
			key,
			isMain: title === "total",
			show: region => showIn(region, event, key(region))
		};
	});
	return [
		{
			title: HAS_BENCHMARKS ? "benchmark" : "region",
			style: "name",
			isMain: true,
			key: region => region.name,
			show: region => nameText(region.name)
		},
		{ title: "", show: share },
		{ title: HAS_BENCHMARKS ? "iterations" : "calls", key: work, show: region => showCount(work(region)) },
		...figures,
		...regions.some(region => region.units) ? [unitColumn(event)] : [],
		...HAS_BENCHMARKS ? [] : [{ title: "spread", style: "left", show: shape }],
		{ title: "marks", style: "left marks", isMain: true, show: flags },
	];
}

const sortByEvent = () => viewed("event") && `-${TOTAL_TITLE}`;

// The choices that were made inside the region that was selected.
const INSIDE_REGION = {
	group: "",
	"group-filter": "",
	function: "",
	"function-filter": "",
	"function-zoom": "",
	line: ""
};

/**
 * @template Item
 * @param {LongTable<Item>} table
 */
function nestingGraph(table)
{
	return DATA.tree.length > 1 ? new FlameGraph("zoom", () => framesOfTree(viewedEvent()), table) : null;
}

/** @type {<Item>(graph: ?FlameGraph<Item>) => Child} */
const nestingCard = graph => graph && card(DATA.oldRun ? "How the new regions nest" : "How the regions nest",
					   [...graph.controls, eventPicker()], graph.element);

function regionCards()
{
	const detail = make("div", "detail");
	/** @type {LongTable<Region>} */
	const table = new LongTable({
		prefix: "",
		items: REGIONS,
		columns: () => regionColumns(viewedEvent()),
		textOf: region => `${region.name} ${region.place ?? ""}`,
		identity: { region: region => region.name },
		usualSort: sortByEvent,
		alongWith: region => ({...INSIDE_REGION, ...graph?.zoomToShow(region.name) }),
		onSelect: region => {
			graph?.highlight(region?.name ?? "");
			detail.replaceChildren(region ? detailCard(region, viewedEvent(), name => table.link(name))
						      : "");
		},
	});
	const graph = nestingGraph(table);
	/** @type {(gate: Gate) => void} */
	const jumpTo = gate => {
		const region = table.named(gate.region ?? "");
		const event = DATA.events.some(({ name }) => name === gate.event) ? gate.event : null;
		if (region)
			table.jumpTo(region,
				     { group: gate.group ?? "", "group-filter": "", event: event ?? viewed("event") });
	};
	return [
		DATA.gates && gatesCard(DATA.gates, jumpTo),
		card(HAS_BENCHMARKS ? "Benchmarks" : "Regions", [table.matchCount, eventPicker(), table.filter],
		     table.element),
		detail, nestingCard(graph)
	];
}

/** @typedef {{pair: Pair, region: ?Region, title: string, verdict: string, row?: ChangeRow}} Change */

// Then the rows are sampled functions, and the comparison shares its selection with their table and flame graph.
const COMPARES_SAMPLES = Boolean(DATA.samples) && !REGIONS.length;

/**
 * The event of a row with a title such as "time/call (recursive too)".
 * @param {string} title
 */
const eventOfRow = title =>
	SHOWN_EVENTS.find(event => [title, title.replace(/\/[^/]*$/, "")].includes(DATA.events[event].name));

/**
 * @param {number} reach
 * @returns {Column<Change>[]}
 */
function changeColumns(reach)
{
	/** @type {(change: Change) => string} */
	const tone = ({ verdict }) => verdict.startsWith("worse")    ? "bad"
				      : verdict.startsWith("better") ? "good"
								     : "dim";
	/** @type {(index: number) => (change: Change) => Amount} */
	const value = index => change => change.row?.[6][index] ?? null;
	/** @type {(index: number) => (change: Change) => string} */
	const side = index => ({ row }) =>
		row ? (/\/(unit|iteration)$/.test(row[0]) ? showRate : showValue)(row[6][index], row[1], row[2])
		    : showCount(null);
	/** @type {(change: Change) => Child[]} */
	const verdict = change => [make("span", `badge ${tone(change)}`, change.verdict),
				   ...markBadges(change.row?.[2] ?? 0)
					   .filter(badge => !change.verdict.includes(badge.textContent ?? ""))];
	return [
		{
			title: COMPARES_SAMPLES ? "function"
			       : HAS_BENCHMARKS ? "benchmark"
						: "region",
			style: "name",
			isMain: true,
			key: change => change.pair.name,
			show: change => nameText(change.pair.name)
		},
		{
			title: "event",
			style: "left event",
			isMain: true,
			key: change => change.title,
			show: change => change.title
		},
		{ title: "old", key: value(0), show: side(0) },
		{ title: "new", key: value(1), show: side(1) },
		{
			title: "change",
			isMain: true,
			key: value(2),
			show: change => make("span", tone(change), change.row?.[4])
		},
		{ title: "verdict", style: "left marks", isMain: true, key: change => change.verdict, show: verdict },
		{ title: "", show: change => change.row && intervalPlot(change.row[6], reach, tone(change)) },
		{ title: "interval", style: "left", show: change => make("span", "dim", change.row?.[5]) },
	];
}

function changeCards()
{
	const detail = make("div", "detail");
	/** @type {(pair: Pair, index: number) => Change[]} */
	const changesOf = (pair, index) => {
		const region = DATA.regions[index];
		if (pair.absence)
			return [{ pair, region, title: "", verdict: pair.absence }];
		return pair.rows.map(row => ({ pair, region, row, title: row[0], verdict: row[3] }));
	};
	const changes = DATA.pairs.flatMap(changesOf);
	// Past a doubling, points sit at the edge, so that one wild row does not flatten the rest.
	const sizes = changes.flatMap(({ row }) => row?.[6].slice(2) ?? []).map(size => Math.abs(size ?? 0));
	const largest = sizes.reduce((most, size) => Math.max(most, size), 0.05);
	/** @type {(change: Change) => HTMLElement | string} */
	const detailOf = ({ pair, region, title }) =>
		region || pair.absence
			? detailCard(region, eventOfRow(title) ?? DATA.leading, name => table.link(name), pair)
			: "";
	/** @type {(change: Change) => Choices} */
	const alongWith = ({ pair }) => {
		if (COMPARES_SAMPLES)
			return { "sampled-filter": "", "sampled-zoom": "" };
		return pair.name === viewed("region") ? {} : {...INSIDE_REGION, ...graph?.zoomToShow(pair.name) };
	};
	/** @type {LongTable<Change>} */
	const table = new LongTable({
		prefix: "",
		items: changes,
		columns: () => changeColumns(1.1 * Math.min(largest, 1)),
		textOf: change => `${change.pair.name} ${change.title} ${change.verdict}`,
		identity: {
			[COMPARES_SAMPLES ? "sampled" : "region"]: change => change.pair.name,
			row: change => change.title
		},
		alongWith,
		onSelect: change => {
			graph?.highlight(change?.pair.name ?? "");
			detail.replaceChildren(change ? detailOf(change) : "");
		},
	});
	const graph = nestingGraph(table);
	/** @type {(gate: Gate) => void} */
	const jumpTo = ({ subject, region, event, row }) => {
		const own = [subject, region].flatMap(name => changes.filter(change => change.pair.name === name));
		const change = own.find(({ title }) => title === row || title.startsWith(`${row} (`)) ??
			       own.find(({ title }) => DATA.events[eventOfRow(title) ?? -1]?.name === event) ?? own[0];
		if (change)
			table.jumpTo(change);
	};
	return [
		DATA.gates && gatesCard(DATA.gates, jumpTo),
		changes.length > 0 && card("Old against new", [table.matchCount, table.filter], table.element), detail,
		nestingCard(graph)
	];
}

/**
 * Half the width of a share's 95% interval, by Agresti and Coull, as in the terminal.
 * @param {number} hits
 * @param {number} count
 */
function samplingError(hits, count)
{
	const z = 1.96, trials = count + z * z, share = (hits + z * z / 2) / trials;
	return z * Math.sqrt(share * (1 - share) / trials);
}

/**
 * Each with the samples in which it called `callee`, the most first. A recursive stack counts once for each caller.
 * @param {Samples} samples
 * @param {Sampled} callee
 */
function sampledCallers({ functions, stacks }, callee)
{
	/** @type {Map<string, number>} */
	const counts = new Map();
	for (const [count, frames] of stacks)
		for (const caller of new Set(frames.filter((_, depth) => functions[frames[depth + 1]] === callee)))
			counts.set(functions[caller].name, (counts.get(functions[caller].name) ?? 0) + count);
	return [...counts].sort(([, a], [, b]) => b - a);
}

/** @param {Samples} samples */
function sampleCards(samples)
{
	/** @type {(which: "self" | "total") => Column<Sampled>[]} */
	const shares = which => {
		/** @type {(item: Sampled) => number} */
		const key = item => item[which] / samples.count;
		/** @type {(item: Sampled) => string} */
		const error = item => `\u00b1 ${(100 * samplingError(item[which], samples.count)).toFixed(1)}`;
		return [
			{ title: which, key, isMain: true, show: item => showValue(key(item), "share") },
			{ title: "", style: "left dim", show: error },
			{ title: "", style: "left", show: item => meter(key(item)) },
		];
	};
	/** @type {Column<Sampled>[]} */
	const columns = [
		{
			title: "function",
			style: "name",
			isMain: true,
			key: item => item.name,
			show: item => nameText(item.name)
		},
		...shares("self"),
		...shares("total"),
		{ title: "file", style: "left", key: item => item.file, show: item => item.file },
	];
	const spec = make("p", "name small"), callers = make("div", "callers");
	/** @type {LongTable<Sampled>} */
	const table = new LongTable({
		prefix: "sampled-",
		items: samples.functions,
		columns: () => columns,
		textOf: item => `${item.name} ${item.file}`,
		identity: { sampled: item => item.name },
		alongWith: item => graph.zoomToShow(item.name),
		onSelect: item => {
			const name = item?.name ?? "",
			      command = `To measure it: perforate -r '${name.replace(/'/g, "'\\''")}'`;
			spec.textContent = !item ? "" : item.isSpec ? command : "-r cannot name this code.";
			graph.highlight(name);
			showCallers(
				callers, name, ["samples", "share"],
				item && sampledCallers(samples, item)
						.map(([caller, count]) => [table.link(caller), showCount(count),
									   showValue(count / item.total, "share")]));
		},
	});
	const frames = framesOfSamples(samples), graph = new FlameGraph("sampled-zoom", () => frames, table);
	const method =
		`${showMany(samples.count, "sample")} of ${samples.inKernel ? "user and kernel" : "user"} time, ` +
		`at ${showCount(samples.frequency)} Hz, by ${samples.method}`;
	return [
		...notes(samples.doubts),
		card(DATA.oldRun ? "Sampled stacks of the new side" : "Sampled stacks", graph.controls, graph.element),
		card(DATA.oldRun ? "Sampled functions of the new side" : "Sampled functions",
		     [table.matchCount, table.filter], table.element,
		     make("p", "small", `${method}. \u00b1 is the sampling error, in points, at 95% confidence.`), spec,
		     callers),
	];
}
