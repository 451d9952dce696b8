// Small charts. Each has its figures beside it in words, or in its label.

/** @param {number} fraction */
function meter(fraction)
{
	const fill = make("span");
	fill.style.width = percent(fraction);
	return make("span", "meter", fill);
}

/** @type {(spread: Spread, fraction: number) => number} */
const valueAlong = ([low, high, logarithmic], fraction) =>
	logarithmic ? (1 + low) * ((1 + high) / (1 + low)) ** fraction - 1 : low + (high - low) * fraction;

/**
 * Heights are shares of each side's calls, so that sides with different numbers of calls compare.
 * @param {Spread} spread
 * @param {string} unit
 * @param {boolean} tiny
 */
function bins(spread, unit, tiny)
{
	const [low, high, , counts, oldCounts] = spread;
	const sides = (oldCounts.length ? [oldCounts, counts] : [counts]).map(side => {
		const sum = side.reduce((a, b) => a + b) || 1;
		return { side, sum, style: side === oldCounts ? "old" : "" };
	});
	const tallest = Math.max(...sides.map(({ side, sum }) => Math.max(...side) / sum));
	const chart = make("div", tiny ? "bins tiny" : "bins", counts.map((_, index) => {
		const bin = make("span");
		for (const { side, sum, style } of sides.filter(({ side }) => side[index])) {
			const bar = bin.appendChild(make("span", style));
			bar.style.height = `max(2px, ${percent(side[index] / sum / tallest)})`;
		}
		if (!tiny) {
			const ends =
				[index, index + 1].map(at => showValue(valueAlong(spread, at / counts.length), unit));
			const calls = sides.map(({ side }) => showMany(side[index], "call"));
			bin.title = `${ends.join(" to ")}: ${calls.join(" \u2192 ")}`;
		}
		return bin;
	}));
	chart.setAttribute("role", "img");
	chart.setAttribute("aria-label", `Calls from ${showValue(low, unit)} to ${showValue(high, unit)}`);
	return chart;
}

/**
 * @param {Figure} figure
 * @param {number} event
 */
function histogramPanel(figure, event)
{
	const spread = figure[FIGURE.spread], { name, unit } = DATA.events[event];
	if (!spread)
		return null;
	const ticks = [0, 0.25, 0.5, 0.75,
		       1].map(at => make("span", "", showValue(valueAlong(spread, at), unit, figure[FIGURE.marks])));
	const keys = spread[4].length ? [make("span", "key old", "old"), make("span", "key", "new")] : [];
	const title =
		`Calls by ${name}${(DATA.run.runs ?? 1) > 1 ? ", all runs" : ""}${spread[2] ? ", log scale" : ""}`;
	return make("div", "", make("h3", "", title, keys), bins(spread, unit, false),
		    make("div", "axis small", ticks));
}

/** @param {Topdown} topdown */
function topdownPanel({ nodes, isSimulated, advice, marks, tooShort, absence })
{
	const rows = nodes.map(({ title, level, share, bottleneck }) => {
		const style = `${level > 1 ? "inner" : ""} ${bottleneck ? "bad bold" : ""}`;
		return {
			style,
			cells: [title, showValue(share, "share", marks), meter(share), bottleneck && "bottleneck"]
		};
	});
	const warnings = [];
	if (absence)
		warnings.push(`The breakdown is ${absence}.`);
	else if (tooShort)
		warnings.push("These calls are too short to trust the breakdown; measure a caller.");
	const title =
		isSimulated ? "Simulated top-down, in shares of sim-cycles " : "Top-down, in shares of all slots ";
	return make("div", "topdown", make("h3", "", title, markBadges(marks)), plainTable([], rows),
		    make("p", "small", advice), notes(warnings));
}

/**
 * A change and its interval, about a line at no change.
 * @param {Amount[]} values
 * @param {number} reach The change at either edge.
 * @param {string} tone
 */
function intervalPlot([, , estimate, low, high], reach, tone)
{
	if (estimate === null)
		return null;
	/** @type {(change: number) => number} */
	const place = change => 0.5 + change / reach / 2;
	const range = make("span", "range"), point = make("span", "point");
	range.style.left = percent(place(low ?? estimate));
	range.style.right = percent(1 - place(high ?? estimate));
	point.style.left = percent(place(estimate));
	return make("span", `interval ${tone}`, range, point);
}
