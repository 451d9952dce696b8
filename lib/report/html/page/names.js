// Long names, shortened so that no two on the page look the same.

const LONGEST_FULL_NAME = 48;
const NAME_TOKEN = /operator(?:\(\)|[<>=-]+)|(?:(?!operator\W)[\w$~]+|::)+|[^]/gu;

/** @typedef {{name: string, tokens: string[], kept: boolean[]}} Outline */

/**
 * Leaves out template arguments and parameters. Brackets that follow no word stay, as in Rust's <T as Trait>::f.
 * @param {string} name
 * @returns {Outline}
 */
function outlineOf(name)
{
	const tokens = name.match(NAME_TOKEN) ?? [];
	let depth = 0;
	const kept = tokens.map((token, index) => {
		if (depth && (token === ">" || token === ")"))
			return !--depth;
		if ((token === "<" || token === "(") && (depth || /^operator|[\w>\]]$/.test(tokens[index - 1] ?? "")))
			return !depth++;
		return !depth;
	});
	return { name, tokens, kept };
}

/** @type {(outline: Outline) => string} */
const spellOutline = ({ tokens, kept }) => tokens.map((token, index) => kept[index]	  ? token
									: kept[index - 1] ? "\u2026"
											  : "")
						   .join("");

/**
 * Those that have the same key as another, in groups.
 * @param {Outline[]} outlines
 * @param {(outline: Outline) => string} keyOf
 */
function lookalikes(outlines, keyOf)
{
	/** @type {Map<string, Outline[]>} */
	const groups = new Map();
	for (const outline of outlines) {
		const key = keyOf(outline);
		groups.get(key)?.push(outline) ?? groups.set(key, [outline]);
	}
	return [...groups.values()].filter(group => group.length > 1);
}

/**
 * Puts back the first word in which they differ, and so on for those that still look the same.
 * @param {Outline[]} group
 */
function tellApart(group)
{
	let at = 0;
	while (group.every(({ tokens }) => tokens[at] === group[0].tokens[at]))
		at++;
	for (const { tokens, kept } of group) {
		kept[at] = true;
		for (let next = at; /^[ ,]$/.test(tokens[next] ?? ""); next++)
			kept[next + 1] = true;
	}
	for (const alike of lookalikes(group, ({ tokens }) => tokens[at]))
		lookalikes(alike, spellOutline).forEach(tellApart);
}

function shortenNames()
{
	const names = [
		...[...REGIONS, ...DATA.pairs, ...DATA.samples?.functions ?? []].map(item => item.name),
		...REGIONS.flatMap(region => region.code?.functions.map(item => item.name) ?? []),
		...DATA.pairs.flatMap(pair => pair.growths?.flatMap(({ grid }) => grid.map(row => row.cells[0])) ?? []),
	];
	const outlines = [...new Set(names.filter(name => name.length > LONGEST_FULL_NAME))].map(outlineOf);
	lookalikes(outlines, spellOutline).forEach(tellApart);
	for (const outline of lookalikes(outlines, spellOutline).flat())
		outline.kept.fill(true);
	return new Map(outlines.map(outline => [outline.name, spellOutline(outline)]));
}

const SHORT_NAMES = shortenNames();

/** @type {(name: string) => string} */
const shortName = name => SHORT_NAMES.get(name) ?? name;

/** @type {(name: string) => HTMLElement} */
const nameText = name => Object.assign(make("span", "name", shortName(name)), { title: name });

/** @type {(name: string, action: () => void) => HTMLElement} */
const nameLink = (name, action) => Object.assign(button(shortName(name), "link name", action), { title: name });
