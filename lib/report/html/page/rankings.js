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
	/** @type {Column<Region>[]} */
	const figures = STATISTICS.map(title => {
		/** @type {(region: Region) => Amount} */
		const key = region => statistic(region, event, title);
		return { title, key, show: region => showIn(region, event, key(region)) };
	});
	return [
		{ title: "region", style: "name", key: region => region.name, show: region => region.name },
		{ title: "", show: share },
		{ title: "calls", key: region => region.calls, show: region => showCount(region.calls) },
		...figures,
		...regions.some(region => region.units) ? [unitColumn(event)] : [],
		{ title: "spread", style: "left", show: shape },
		{ title: "marks", style: "left", show: flags },
	];
}

function regionCards()
{
	const detail = make("div", "detail");
	let event = DATA.leading;
	const table = new LongTable(REGIONS, regionColumns(event), region => `${region.name} ${region.place ?? ""}`,
				    region => showDetail(detail, region, event));
	const picker = eventPicker(chosen => table.setColumns(regionColumns(event = chosen)));
	return [card("Regions", [table.matchCount, picker, table.filter], table.element), detail];
}

/** @typedef {{pair: Pair, region: ?Region, title: string, verdict: string, row?: ChangeRow}} Change */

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
		row ? (row[0].endsWith("/unit") ? showRate : showValue)(row[6][index], row[1], row[2])
		    : showCount(null);
	/** @type {(change: Change) => Child[]} */
	const verdict =
		change => [make("span", `badge ${tone(change)}`, change.verdict), ...markBadges(change.row?.[2] ?? 0)];
	return [
		{ title: "region", style: "name", key: change => change.pair.name, show: change => change.pair.name },
		{ title: "event", style: "left", key: change => change.title, show: change => change.title },
		{ title: "old", key: value(0), show: side(0) },
		{ title: "new", key: value(1), show: side(1) },
		{ title: "change", key: value(2), show: change => make("span", tone(change), change.row?.[4]) },
		{ title: "", show: change => change.row && intervalPlot(change.row[6], reach, tone(change)) },
		{ title: "interval", style: "left", show: change => make("span", "dim", change.row?.[5]) },
		{ title: "verdict", style: "left", key: change => change.verdict, show: verdict },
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
	/** @type {(change: Change) => void} */
	const select = ({ pair, region, title }) => {
		const event =
			SHOWN_EVENTS.find(index => DATA.events[index].name === title.replace(/\/(call|unit)$/, ""));
		showDetail(detail, region, event ?? DATA.leading, pair);
	};
	const table = new LongTable(changes, changeColumns(1.1 * Math.min(largest, 1)),
				    change => `${change.pair.name} ${change.title} ${change.verdict}`, select);
	return [card("Old against new", [table.matchCount, table.filter], table.element), detail];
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
			{ title: which, key, show: item => showValue(key(item), "share") },
			{ title: "", style: "left dim", show: error },
			{ title: "", style: "left", show: item => meter(key(item)) },
		];
	};
	/** @type {Column<Sampled>[]} */
	const columns = [
		{ title: "function", style: "name", key: item => item.name, show: item => item.name },
		...shares("self"),
		...shares("total"),
		{ title: "file", style: "left", key: item => item.file, show: item => item.file },
	];
	const spec = make("p", "status name small");
	/** @type {(item: Sampled) => void} */
	const select = item => {
		const command = `To measure it: perforate -r '${item.name.replace(/'/g, "'\\''")}'`;
		spec.textContent = item.isSpec ? command : "-r cannot name this code.";
	};
	const table = new LongTable(samples.functions, columns, item => `${item.name} ${item.file}`, select);
	const method =
		`${showMany(samples.count, "sample")} at ${showCount(samples.frequency)} Hz, by ${samples.method}`;
	return [
		...notes(samples.doubts),
		flameCard("Sampled stacks", new FlameGraph(framesOfSamples(samples)), null),
		card("Sampled functions", [table.matchCount, table.filter], table.element, spec,
		     make("p", "small", `${method}. \u00b1 is the sampling error, in points, at 95% confidence.`)),
	];
}
