// Puts the page together.

const MOST_GATES_OPEN = 10;

/** @param {Run} run */
function describeRun(run)
{
	const facts = [
		(run.ranks ?? 1) > 1 ? `${showCount(run.ranks)} profiles summed`
				     : run.elapsed !== null && `${showValue(run.elapsed, "ns")} under perforate`,
		(run.runs ?? 1) > 1 && `medians of ${showCount(run.runs)} runs`,
		run.exitStatus && `exit status ${run.exitStatus}`,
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
	return toggle;
}

function pageHeader()
{
	const { run, oldRun } = DATA;
	const title =
		(oldRun ? `${oldRun.command || "old"} \u2192 ` : "") + (run.command || (oldRun ? "new" : "profile"));
	const lines = oldRun ? [`old: ${describeRun(oldRun)}`, `new: ${describeRun(run)}`] : [describeRun(run)];
	const brand = make("span", "brand", `perforate ${oldRun ? "comparison" : "profile"}`);
	document.title = `${title} \u2013 perforate`;
	return make("header", "", make("div", "bar", brand, themeButton()), make("h1", "", title),
		    lines.map(line => make("div", "small", line)), notes(oldRun?.notes.map(note => `old: ${note}`)),
		    notes(run.notes), notes(DATA.remarks.filter(remark => remark.startsWith("warning"))));
}

/** @param {Gates} gates */
function gatesCard({ summary, results })
{
	const failures = results.filter(gate => gate.failed);
	const lines = [...failures, ...results.filter(gate => !gate.failed)].map(
		gate => make("p", gate.failed ? "note bad" : "dim", gate.message));
	const open = lines.splice(0, Math.min(failures.length || lines.length, MOST_GATES_OPEN));
	const rest = make("details", "", make("summary", "small", `${showCount(lines.length)} more`), lines);
	return card(make("span", failures.length ? "bad" : "good", summary), [], open, lines.length > 0 && rest);
}

function pageFooter()
{
	const legend = "~ is an estimate, > is at least this much, and \u2013 was not measured.";
	const maker = [DATA.run.producer, DATA.run.engine && `${DATA.run.engine} engine`].filter(Boolean).join(", ");
	const lines = [...DATA.remarks.filter(remark => !remark.startsWith("warning")), legend, maker];
	return make("footer", "", lines.map(line => make("p", "", line)));
}

function pageContent()
{
	const cards = DATA.oldRun ? changeCards() : REGIONS.length || !DATA.samples ? regionCards() : [];
	return make("main", "", DATA.gates && gatesCard(DATA.gates), cards, DATA.tree.length > 1 && treeCard(),
		    DATA.samples && sampleCards(DATA.samples));
}

document.body.append(pageHeader(), pageContent(), pageFooter());
document.addEventListener("keydown", event => {
	if (event.key !== "/" || event.target instanceof HTMLInputElement)
		return;
	event.preventDefault();
	document.querySelector("input")?.focus();
});
