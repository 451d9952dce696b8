// Tables. A long one sorts and filters all its items, but draws only those near its selection and those scrolled to.

const ROWS_AT_ONCE = 60;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Child | Child[]} show
 * @property {(item: Item) => Amount | string} [key] What it sorts by.
 * @property {string} [style] The class of its cells.
 * @property {boolean} [isMain] A narrow screen shows only these, and the one that sorts.
 */

/**
 * @template Item
 * @typedef {object} TableSpec
 * @property {string} prefix Of "filter" and "sort" in the address.
 * @property {Item[]} items
 * @property {() => Column<Item>[]} columns
 * @property {(item: Item) => string} textOf What the filter looks in.
 * @property {Record<string, (item: Item) => string>} identity The keys that select an item. The first is its name.
 * @property {(item: Item | undefined) => void} onSelect
 * @property {(item: Item) => Choices} [alongWith] What else changes when the reader selects another item.
 * @property {() => string} [usualSort] A column's title, after "-" if it falls.
 */

/**
 * @param {string[]} titles
 * @param {{style?: string, cells: (Child | Child[])[]}[]} rows
 */
function plainTable(titles, rows)
{
	const body = rows.map(row => make("tr", row.style, row.cells.map(cell => make("td", "", cell))));
	const head = make("tr", "", titles.map(title => make("th", "", title)));
	return make("div", "plain",
		    make("table", "", titles.length > 0 && make("thead", "", head), make("tbody", "", body)));
}

/** @type {(grid: Grid, showName?: (name: string) => Child) => HTMLElement} */
const gridTable = ([head, ...rows], showName = nameText) => plainTable(
	head.cells,
	rows.map(({ tone, cells }) => ({ style: TONES[tone], cells: [showName(cells[0]), ...cells.slice(1)] })));

/** @template Item */
class LongTable
{
	/** @param {TableSpec<Item>} spec */
	constructor(spec)
	{
		this.spec = spec;
		this.filterKey = `${spec.prefix}filter`;
		this.sortKey = `${spec.prefix}sort`;
		this.entries = spec.items.map(item => ({ item, text: spec.textOf(item).toLowerCase() }));
		/** @type {Column<Item>[]} */
		this.columns = [];
		/** @type {string[]} */
		this.styles = [];
		/** @type {Item[]} */
		this.matches = [];
		this.first = 0; // The match in the first row that is drawn.
		this.at = -1;	// The match that is selected.
		/** @type {{item: Item | undefined, event: number} | undefined} */
		this.announced = undefined;
		this.head = make("tr");
		this.body = make("tbody");
		this.empty = make("p", "empty dim");
		this.element =
			make("div", "scroll", make("table", "", make("thead", "", this.head), this.body), this.empty);
		this.matchCount = make("span", "small");
		this.matchCount.setAttribute("role", "status");
		this.filter = make("input", "control");
		Object.assign(this.filter, { type: "search", placeholder: "Filter ( / )", ariaLabel: "Filter" });
		this.filter.oninput = () => go({ [this.filterKey]: this.filter.value }, this.filterKey);
		this.body.onkeydown = event => this.onKey(event);
		this.element.onscroll = () => this.drawMore();
		const layout = [this.filterKey, this.sortKey, "event"];
		follow(this.element, layout, () => this.arrange());
		follow(this.element, [...layout, ...Object.keys(spec.identity)], () => this.showSelection());
	}

	/** @param {string} text */
	passesFilter(text)
	{
		return this.filter.value.toLowerCase().split(/\s+/).every(word => text.includes(word));
	}

	arrange()
	{
		const sort = viewed(this.sortKey) || (this.spec.usualSort?.() ?? ""),
		      sign = sort.startsWith("-") ? -1 : 1;
		this.columns = this.spec.columns();
		const sorter = this.columns.find(column => column.key && column.title === sort.replace(/^-/, ""));
		if (this.filter.value !== viewed(this.filterKey))
			this.filter.value = viewed(this.filterKey);
		const keyed = this.entries.filter(entry => this.passesFilter(entry.text))
				      .map(({ item }) => ({ item, key: sorter?.key?.(item) ?? null }));
		keyed.sort(({ key: a }, { key: b }) => {
			if (a === null || b === null) // What was not measured comes last either way.
				return Number(a === null) - Number(b === null);
			return sign * (Number(a > b) - Number(a < b));
		});
		this.matches = keyed.map(entry => entry.item);
		this.styles = this.columns.map(
			column => `${column.style ?? ""}${column.isMain || column === sorter ? "" : " minor"}`);
		this.drawHead(sorter, sign);
		const filtered = isPrinting && this.filter.value ? ` match \u201c${this.filter.value}\u201d` : "";
		this.matchCount.textContent =
			`${showCount(keyed.length)} of ${showCount(this.entries.length)}${filtered}`;
		this.empty.hidden = keyed.length > 0;
		this.empty.replaceChildren("There is nothing to list.");
		if (this.entries.length)
			this.empty.replaceChildren(
				`Nothing matches \u201c${this.filter.value}\u201d. `,
				button("Clear the filter", "link", () => go({ [this.filterKey]: "" })));
		this.body.replaceChildren();
	}

	/**
	 * @param {Column<Item> | undefined} sorter
	 * @param {number} sign
	 */
	drawHead(sorter, sign)
	{
		const focused = [...this.head.cells].findIndex(cell => cell.contains(document.activeElement));
		this.head.replaceChildren(...this.columns.map((column, index) => {
			// Words rise at first, and numbers fall.
			const rises = column === sorter ? sign < 0 : Boolean(column.style);
			const sort = () => go({ [this.sortKey]: `${rises ? "" : "-"}${column.title}` });
			const cell = make("th", this.styles[index].replace("name", ""),
					  column.key ? button(column.title, "", sort) : column.title);
			if (column === sorter)
				cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
			return cell;
		}));
		this.head.cells[focused]?.querySelector("button")?.focus();
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	rowsOf(from, to)
	{
		const rows = document.createDocumentFragment();
		for (const item of this.matches.slice(from, to)) {
			const row =
				make("tr", "",
				     this.columns.map((column, i) => make("td", this.styles[i], column.show(item))));
			row.tabIndex = -1;
			row.onclick = () => this.choose(item);
			rows.append(row);
		}
		return rows;
	}

	drawMore()
	{
		const box = this.element, end = this.first + this.body.rows.length;
		if (box.scrollTop + 2 * box.clientHeight > box.scrollHeight)
			this.body.append(this.rowsOf(end, end + ROWS_AT_ONCE));
		if (this.first && box.scrollTop < box.clientHeight) {
			const height = box.scrollHeight, first = Math.max(this.first - ROWS_AT_ONCE, 0);
			this.body.prepend(this.rowsOf(first, this.first));
			this.first = first;
			box.scrollTop += box.scrollHeight - height;
		}
	}

	// The first match stands in for an item that the filter hides. The selected row is the table's one tab stop.
	showSelection()
	{
		const tests = Object.entries(this.spec.identity), hadFocus = this.body.contains(document.activeElement);
		/** @type {(count: number) => number} */
		const find = count => this.matches.findIndex(
			item => tests.slice(0, count).every(([key, of]) => of(item) === viewed(key)));
		this.at = [find(tests.length), find(1)].find(index => index >= 0) ?? 0;
		if (!this.selectedRow()) {
			const reach = isPrinting ? Infinity : ROWS_AT_ONCE;
			this.first = Math.max(this.at - reach, 0);
			this.body.replaceChildren(this.rowsOf(this.first, this.at + reach));
		}
		const former = this.body.querySelector("[aria-current]"), row = this.selectedRow();
		former?.removeAttribute("aria-current");
		former?.setAttribute("tabindex", "-1");
		if (row) {
			row.setAttribute("aria-current", "true");
			row.tabIndex = 0;
			scrollWithin(this.element, row, this.head.offsetHeight);
			if (isLoading() && viewed(tests[0][0]))
				row.scrollIntoView({ block: "nearest" });
			if (hadFocus)
				row.focus({ preventScroll: true });
		}
		const item = this.matches[this.at], event = viewedEvent();
		if (this.announced?.event !== event || this.announced.item !== item)
			this.spec.onSelect(item);
		this.announced = { item, event };
	}

	selectedRow()
	{
		return this.at < this.first ? null : this.body.rows.item(this.at - this.first);
	}

	/**
	 * Selects an item, and clears a filter that would hide it.
	 * @param {Item} item
	 * @param {Choices} others
	 * @param {string} gesture
	 */
	choose(item, others = {}, gesture = "")
	{
		const choices = item === this.matches[this.at] ? {} : this.spec.alongWith?.(item) ?? {};
		for (const [key, of] of Object.entries(this.spec.identity))
			choices[key] = of(item);
		if (!this.matches.includes(item))
			choices[this.filterKey] = "";
		go({...choices, ...others }, gesture);
	}

	/** @param {string} name */
	named(name)
	{
		const [nameOf] = Object.values(this.spec.identity);
		return this.spec.items.find(item => nameOf(item) === name);
	}

	/**
	 * A name that takes the reader to its row, if it has one.
	 * @param {string} name
	 */
	link(name)
	{
		const item = this.named(name);
		return item ? nameLink(name, () => this.jumpTo(item)) : nameText(name);
	}

	/**
	 * @param {Item} item
	 * @param {Choices} others
	 */
	jumpTo(item, others = {})
	{
		this.choose(item, others);
		this.selectedRow()?.focus();
	}

	/** @param {KeyboardEvent} event */
	onKey(event)
	{
		/** @type {Record<string, number>} */
		const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity };
		if (!(event.key in steps) || event.altKey)
			return;
		event.preventDefault();
		const index = Math.min(Math.max(this.at + steps[event.key], 0), this.matches.length - 1);
		this.choose(this.matches[index], {}, `${this.spec.prefix}keys`);
		this.selectedRow()?.focus();
	}
}
