// Puts the page together.

const LONGEST_TITLE = 100;

/** @param {Run} run */
function describeRun(run)
{
	const facts = [
		(run.ranks ?? 1) > 1 ? `${showCount(run.ranks)} profiles summed`
				     : run.elapsed !== null && `${showValue(run.elapsed, "ns")} under perforate`,
		(run.runs ?? 1) > 1 && `medians of ${showCount(run.runs)} runs`,
		run.cpu,
		run.kernel && `Linux ${run.kernel}`,
		run.started?.replace("T", " ").replace("Z", " UTC"),
	];
	return facts.filter(Boolean).join(" \u00b7 ");
}

function themeButton()
{
	const classes = document.documentElement.classList, system = matchMedia("(prefers-color-scheme: dark)");
	const toggle = button("", "control", () => setDark(!classes.contains("dark")));
	/** @type {(dark: boolean) => void} */
	const setDark = dark => toggle.replaceChildren(classes.toggle("dark", dark) ? "Light" : "Dark");
	system.onchange = () => setDark(system.matches);
	setDark(system.matches);
	let wasDark = false; // Paper is light.
	addEventListener("beforeprint", () => {
		wasDark = classes.contains("dark");
		setDark(false);
	});
	addEventListener("afterprint", () => setDark(wasDark));
	return toggle;
}

/** @type {(remark: string) => boolean} */
const isWarning = remark => remark.startsWith("warning");

/** @type {(run: Run, side: string) => Child[]} */
const runNotes = (run, side) => [run.failure && make("p", "note bad bold failure", side + run.failure),
				 ...notes(run.notes.map(note => side + note)),
				 folded(`${side}Some probes stop the thread, which costs far more than a jump`,
					run.trappingSites.map(site => make("p", "name small", site))),
];

function pageHeader()
{
	const { run, oldRun } = DATA;
	const commands = oldRun ? [oldRun.command || "old", run.command || "new"] : [run.command || "profile"];
	const title = [...new Set(commands)]
			      .map(text => text.length > LONGEST_TITLE ? `${text.slice(0, LONGEST_TITLE)}\u2026` : text)
			      .join(" \u2192 ");
	const whole = commands.some(text => text.length > LONGEST_TITLE) ? [...new Set(commands)] : [];
	const lines = oldRun ? [`old: ${describeRun(oldRun)}`, `new: ${describeRun(run)}`] : [describeRun(run)];
	const brand = make("span", "brand", `perforate ${oldRun ? "comparison" : "profile"}`);
	document.title = `${title} \u2013 perforate`;
	return make("header", "", make("div", "bar", brand, themeButton()), make("h1", "", title),
		    folded("The whole command", whole.map(text => make("p", "name small", text))),
		    lines.map(line => make("div", "small", line)), oldRun && runNotes(oldRun, "old: "),
		    runNotes(run, oldRun ? "new: " : ""), notes(DATA.remarks.filter(isWarning)),
		    [...DATA.notices, ...DATA.remarks.filter(remark => !isWarning(remark))].map(
			    text => make("p", "notice small", text)));
}

function pageFooter()
{
	const legend = "~ is an estimate, > is at least this much, and \u2013 was not measured.";
	const maker = [DATA.run.producer, DATA.run.engine && `${DATA.run.engine} engine`].filter(Boolean).join(", ");
	return make("footer", "", [legend, maker].map(line => make("p", "", line)));
}

function pageContent()
{
	const cards = DATA.oldRun ? changeCards() : REGIONS.length || DATA.gates || !DATA.samples ? regionCards() : [];
	return make("main", "", cards, DATA.samples && sampleCards(DATA.samples));
}

document.body.append(pageHeader(), pageContent(), pageFooter());
redraw();
document.addEventListener("keydown", event => {
	if (event.key !== "/" || event.target instanceof HTMLInputElement)
		return;
	event.preventDefault();
	(document.activeElement?.closest(".wide, section")?.querySelector("input") ?? document.querySelector("input"))
		?.focus();
});
