// The groups of the selected region, and its slowest calls.

/**
 * @param {Region} region
 * @param {number} event
 */
function groupsPanel(region, event)
{
	const { groups, by } = region, whole = statistic(region, event, "total");
	if (!groups)
		return null;
	const columns = regionColumns(event, groups).filter(column => column.title !== "self");
	/** @type {(group: Region) => Amount} */
	const share = group => {
		const total = statistic(group, event, "total");
		return total !== null && whole ? total / whole : null;
	};
	/** @type {(group: Region) => Amount | string} */
	const number = group => /^-?\d+$/.test(group.name) ? Number(group.name) : null;
	const areNumbers = groups.every(group => number(group) !== null || group.name.startsWith("("));
	columns[0] = {...columns[0], title: by ?? "", key: areNumbers ? number : columns[0].key };
	columns.splice(2, 0, { title: "share", key: share, show: group => showValue(share(group), "share") });
	const chosen = make("div", "panels chosen");
	const table = new LongTable({
		prefix: "group-",
		items: groups,
		columns: () => columns,
		textOf: group => group.name,
		identity: { group: group => group.name },
		usualSort: sortByEvent,
		onSelect: group => {
			const parts = group ? [panel(`${by} = ${group.name}`, notes(group.remarks), figuresPanel(group)), histogramPanel(group.figures[event], event)] : [];
			chosen.replaceChildren(...parts.flatMap(part => part ?? []));
		},
	});
	const bar = make("div", "bar", make("h3", "", `By ${by}`), table.matchCount, table.filter);
	return make("div", "wide groups", bar, table.element, chosen);
}

/** @param {Region} region */
function slowestPanel({ slowest })
{
	const stories = slowest?.map(({ heading, lines }) => make("li", "", make("div", "bold", heading),
								  lines.map(line => make("div", "name", line))));
	const title = DATA.oldRun ? "The slowest calls of the new side" : "The slowest calls";
	return stories && make("div", "wide", make("h3", "", title), make("ol", "stories", stories));
}
