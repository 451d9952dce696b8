// What --count found in the selected region: its functions, their stacks and their blocks, with one selection for all.

const MOST_LOOPS = 8;
const LEAST_LOOP_PERCENT = 1;

/**
 * @param {Code} code
 * @returns {Column<Counted>[]}
 */
function codeColumns({ events, totals, areCallersMissing, functions })
{
	const marks = areCallersMissing ? 1 << MARKS.indexOf("partial") : 0;
	const chosen = Math.max(events.indexOf(viewed("event")), 0);
	/** @type {Column<Counted>[]} */
	const others = events.map((title, index) => {
		/** @type {(item: Counted) => string} */
		const show = item =>
			index === chosen ? showCount(item.counts[index]) : showValue(item.counts[index], "count");
		return { title, isMain: index === chosen, key: item => item.counts[index], show };
	});
	const [own] = others.splice(chosen, 1);
	/** @type {Column<Counted>[]} */
	const graph = [
		{
			title: chosen ? "instructions with callees" : "with callees",
			key: item => item.inclusive,
			show: item => signOf(marks) + showCount(item.inclusive)
		},
		{ title: "calls", key: item => item.calls, show: item => showCount(item.calls) },
	];
	return [
		{
			title: "function",
			style: "name",
			isMain: true,
			key: item => item.name,
			show: item => nameText(item.name)
		},
		own,
		{
			title: "share",
			isMain: true,
			show: item => showValue((item.counts[chosen] ?? 0) / totals[chosen], "share")
		},
		...functions.some(item => item.inclusive !== null) ? graph : [],
		...others,
		{ title: "file", style: "left", key: item => item.file, show: item => item.file },
	];
}

/** The text that `annotate` prints, in which a line has at most one colour, and a bold line starts each function. */
class Listing
{
	/**
	 * @param {{text: string, functions: string[]}} listing
	 * @param {(name: string, line: number) => void} choose
	 */
	constructor({ text, functions }, choose)
	{
		/** @type {Record<string, string>} */
		const tones = { 1: "bold", 2: "dim", 31: "bad", 32: "good", 33: "warning" };
		let headings = -2; // The first bold line is the title of the whole.
		this.lines = text.trimEnd().split("\n").map((line, index) => {
			const [, code, words] = /^\x1b\[(\d+)m([^]*)\x1b\[0m$/.exec(line) ?? ["", "", line];
			headings += Number(code === "1");
			return {
				index,
				words,
				tone: tones[code],
				owner: functions[headings],
				element: make("div", tones[code], words)
			};
		});
		this.box = make("div", "listing", this.lines.map(line => line.element));
		this.box.tabIndex = 0;
		this.absence = make("p", "small");
		/** @type {(line: {owner: string, index: number}) => () => void} */
		this.jumpTo = line => () => {
			choose(line.owner, line.index);
			this.show(line.owner);
			this.box.scrollIntoView({ block: "nearest" });
		};
		this.linkHottestBlocks();
		this.element = make("div", "wide", make("h3", "", "Counted blocks"), this.absence, this.box);
	}

	linkHottestBlocks()
	{
		const starts = this.lines.filter(line => line.owner && line.words.startsWith("*"));
		for (const { words, element } of this.lines.filter(line => !line.owner && !line.tone)) {
			const place = /% +([\d,]+) +([\da-f]+)\b/.exec(words);
			const start =
				place &&
				starts.find(
					line => line.words.replace(/ +/g, " ").includes(` ${place[1]} ${place[2]} `));
			if (start)
				element.replaceChildren(button(words, "link", this.jumpTo(start)));
		}
	}

	loopsPanel()
	{
		const loops = this.lines.flatMap(line => {
			const found = line.owner && line.tone === "warning" && /loop, ([\d.]+)%: (.*)/.exec(line.words);
			return found && Number(found[1]) >= LEAST_LOOP_PERCENT
				       ? [{ line, share: Number(found[1]), trips: found[2] }]
				       : [];
		});
		const rows =
			loops.sort((a, b) => b.share - a.share).slice(0, MOST_LOOPS).map(({ line, share, trips }) => {
				return {
					cells: [
						nameLink(line.owner, this.jumpTo(line)),
						showValue(share / 100, "share"), trips
					]
				};
			});
		return rows.length > 0 &&
		       make("div", "loops", make("h3", "", "Hot loops"), plainTable(["in", "share", ""], rows));
	}

	/** @param {string} name Of the selected function, or empty. */
	show(name)
	{
		const own = this.lines.filter(line => line.owner === name);
		const line = own.find(({ index }) => `${index}` === viewed("line")) ?? own[0];
		this.box.querySelector(".selected")?.classList.remove("selected");
		this.absence.textContent =
			line || !name
				? ""
				: `Only the costliest functions are listed here. perforate annotate --function shows ${
					  shortName(name)}.`;
		line?.element.classList.add("selected");
		// Until the reader chooses, the list of the hottest blocks stays in view.
		this.box.scrollTop = line && viewed("function") ? line.element.offsetTop : 0;
		if (isLoading() && viewed("line"))
			this.box.scrollIntoView({ block: "nearest" });
	}
}

/**
 * @param {Region} region
 * @param {Code} code
 */
function codePanels({ name, contexts, listing: listed }, code)
{
	const callers = make("div", "callers");
	let selected = "";
	/** @type {LongTable<Counted>} */
	const table = new LongTable({
		prefix: "function-",
		items: code.functions,
		columns: () => codeColumns(code),
		textOf: item => `${item.name} ${item.file}`,
		identity: { function: item => item.name },
		usualSort: () => `-${viewed("event")}`,
		alongWith: item => ({ line: "", ...graph?.zoomToShow(item.name) }),
		onSelect: item => {
			selected = item?.name ?? "";
			graph?.highlight(selected);
			showCallers(callers, item?.inclusive === null ? "" : selected, ["calls", "with callees"],
				    item?.callers.map(([caller, calls, inclusive]) => {
					    return [
						    table.link(code.functions[caller].name), showCount(calls),
						    showCount(inclusive)
					    ];
				    }));
			if (item?.otherCallers)
				callers.append(make("p", "small",
						    `${showMany(item.otherCallers, "small caller")} not listed.`));
		},
	});
	const graph = contexts && new FlameGraph("function-zoom", () => framesOfContexts(name, contexts), table);
	const listing = listed && new Listing(listed, (owner, line) => {
				const item = table.named(owner);
				if (item)
					table.choose(item, { line: `${line}` });
			});
	if (listing)
		follow(listing.box, ["function", "line", table.filterKey, table.sortKey], () => listing.show(selected));
	const rest = code.others > 0 &&
		     make("p", "small", `${showMany(code.others, "small function")} not listed; -V keeps all.`);
	const panels = [
		make("div", "wide functions",
		     make("div", "bar", make("h3", "", "By function"), table.matchCount, table.filter), table.element,
		     rest),
		callers,
		listing?.loopsPanel(),
		graph && make("div", "wide",
			      make("div", "bar", make("h3", "", "Instructions by call stack"), graph.controls),
			      graph.element, notes(contexts.note ? [contexts.note] : [])),
		listing?.element ??
			make("p", "wide small",
			     "Only the first regions have their blocks here; perforate annotate shows any."),
	];
	return { table, panels };
}
