// Tables. A long one sorts and filters all its items, but draws only as many as have been scrolled to.

const ROWS_AT_ONCE = 60;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Child | Child[]} show
 * @property {(item: Item) => Amount | string} [key] What it sorts by.
 * @property {string} [style] The class of its cells.
 */

/**
 * @param {string[]} titles
 * @param {{style?: string, cells: (Child | Child[])[]}[]} rows
 */
function plainTable(titles, rows)
{
	const body = rows.map(row => make("tr", row.style, row.cells.map(cell => make("td", "", cell))));
	const head = make("tr", "", titles.map(title => make("th", "", title)));
	return make("table", "", titles.length > 0 && make("thead", "", head), make("tbody", "", body));
}

/** @type {(grid: Grid) => HTMLElement} */
const gridTable = ([head, ...rows]) =>
	plainTable(head.cells, rows.map(row => ({ style: TONES[row.tone], cells: row.cells })));

/** @template Item */
class LongTable
{
	/**
	 * @param {Item[]} items
	 * @param {Column<Item>[]} columns
	 * @param {(item: Item) => string} textOf What the filter looks in.
	 * @param {(item: Item) => void} onSelect
	 */
	constructor(items, columns, textOf, onSelect)
	{
		this.entries = items.map(item => ({ item, text: textOf(item).toLowerCase() }));
		this.columns = columns;
		this.onSelect = onSelect;
		/** @type {Item[]} */
		this.matches = [];
		/** @type {Item | undefined} */
		this.selected = undefined;
		this.sortColumn = -1;
		this.rising = false;
		this.head = make("tr");
		this.body = make("tbody");
		this.element = make("div", "scroll", make("table", "", make("thead", "", this.head), this.body));
		this.matchCount = make("span", "small");
		this.matchCount.setAttribute("role", "status");
		this.filter = make("input", "control");
		Object.assign(this.filter, { type: "search", placeholder: "Filter ( / )", ariaLabel: "Filter" });
		this.filter.oninput = () => this.refresh();
		this.body.onkeydown = event => this.onKey(event);
		this.element.onscroll = () => {
			if (this.element.scrollTop + 2 * this.element.clientHeight > this.element.scrollHeight)
				this.drawUpTo(this.body.rows.length + ROWS_AT_ONCE);
		};
		this.setColumns(columns);
	}

	/** @param {Column<Item>[]} columns */
	setColumns(columns)
	{
		this.columns = columns;
		this.head.replaceChildren(...columns.map((column, index) => {
			const title = column.key ? button(column.title, "", () => this.sortBy(index)) : column.title;
			return make("th", column.style === "left" ? "left" : "", title);
		}));
		this.refresh();
	}

	/** @param {number} index */
	sortBy(index)
	{
		// Words rise at first, and numbers fall.
		this.rising = index === this.sortColumn ? !this.rising : Boolean(this.columns[index].style);
		this.sortColumn = index;
		this.refresh();
	}

	/** @param {Item[]} items */
	sorted(items)
	{
		const key = this.columns[this.sortColumn]?.key, sign = this.rising ? 1 : -1;
		if (!key)
			return items;
		const keyed = items.map(item => ({ item, key: key(item) }));
		keyed.sort(({ key: a }, { key: b }) => {
			if (a === null || b === null) // What was not measured comes last either way.
				return Number(a === null) - Number(b === null);
			return sign * (Number(a > b) - Number(a < b));
		});
		return keyed.map(entry => entry.item);
	}

	refresh()
	{
		const words = this.filter.value.toLowerCase().split(/\s+/);
		const found = this.entries.filter(entry => words.every(word => entry.text.includes(word)));
		this.matches = this.sorted(found.map(entry => entry.item));
		this.matchCount.textContent = `${showCount(found.length)} of ${showCount(this.entries.length)}`;
		for (const cell of this.head.cells)
			cell.removeAttribute("aria-sort");
		this.head.cells[this.sortColumn]?.setAttribute("aria-sort", this.rising ? "ascending" : "descending");
		this.body.replaceChildren();
		this.element.scrollTop = 0;
		this.drawUpTo(ROWS_AT_ONCE);
		const kept = this.matches.slice(0, ROWS_AT_ONCE).findIndex(item => item === this.selected);
		if (found.length)
			this.select(Math.max(kept, 0));
	}

	/** @param {number} count */
	drawUpTo(count)
	{
		const drawn = this.body.rows.length;
		this.matches.slice(drawn, count).forEach((item, offset) => {
			const row =
				make("tr", "", this.columns.map(column => make("td", column.style, column.show(item))));
			row.tabIndex = -1;
			row.cells[0].title = row.cells[0].textContent ?? "";
			row.onclick = () => this.select(drawn + offset);
			this.body.append(row);
		});
	}

	/**
	 * The selected row is the table's one tab stop.
	 * @param {number} index
	 */
	select(index)
	{
		const former = this.body.querySelector("[aria-current]");
		former?.removeAttribute("aria-current");
		former?.setAttribute("tabindex", "-1");
		this.drawUpTo(index + 1);
		this.body.rows[index].setAttribute("aria-current", "true");
		this.body.rows[index].tabIndex = 0;
		this.selected = this.matches[index];
		this.onSelect(this.selected);
	}

	/** @param {KeyboardEvent} event */
	onKey(event)
	{
		const at = event.target instanceof HTMLTableRowElement ? event.target.sectionRowIndex : 0;
		/** @type {Record<string, number>} */
		const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -at };
		if (!(event.key in steps))
			return;
		const index = Math.min(Math.max(at + steps[event.key], 0), this.matches.length - 1);
		event.preventDefault();
		this.select(index);
		this.body.rows[index].focus();
	}
}
