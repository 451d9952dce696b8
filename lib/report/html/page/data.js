// The data that the C files in lib/report/html write. What there are thousands of is a tuple, to keep files small.

/** @typedef {number | null} Amount Null where it was not measured. */
/** @typedef {[low: number, high: number, logarithmic: boolean, counts: number[], oldCounts: number[]]} Spread */
/** @typedef {[Amount, Amount, Amount, Amount, Amount, Amount, number, Spread?]} Figure See FIGURE. */
/** @typedef {{tone: number, cells: string[]}[]} Grid Its first row has the titles. */
/** @typedef {{title: string, level: number, share: number, bottleneck: boolean}} TopdownNode */
/** @typedef {{marks: number, tooShort: boolean, absence: ?string}} TopdownDoubts */
/** @typedef {{nodes: TopdownNode[], isSimulated: boolean, advice: ?string} & TopdownDoubts} Topdown */
/**
 * @typedef {[parent: number, name: number, inclusive: number, own: number]} Context Parents count from 1; 0 is none.
 */
/** @typedef {{names: string[], frames: Context[], total: number, note: ?string}} Contexts */
/** @typedef {{grid: Grid, paths: string[]}} Growth */
/** @typedef {{name: string, parent: Amount, calls: Amount, totals: Amount[], selves: Amount[]}} Nesting */
/** @typedef {{name: string, isSpec: boolean, file: string, self: number, total: number}} Sampled */
/**
 * @typedef {Record<"subject" | "region" | "group" | "event" | "row", ?string>} GateTarget The subject is REGION[KEY].
 */
/** @typedef {{message: string, tone: number} & GateTarget} Gate */
/** @typedef {{summary: string, results: Gate[]}} Gates */
/** @typedef {{calls: Amount, outermost: Amount, figures: Figure[]}} Measured */

/**
 * @typedef {object} Counted
 * @property {string} name
 * @property {string} file
 * @property {Amount[]} counts Its own, by the events of its Code.
 * @property {Amount} inclusive
 * @property {Amount} calls
 * @property {[index: number, calls: Amount, inclusive: Amount][]} callers
 * @property {number} otherCallers Too small to be on the page.
 */
/**
 * @typedef {{events: string[], totals: number[], functions: Counted[], others: number, areCallersMissing: boolean}}
 * Code
 */

/**
 * @typedef {object} Region
 * @property {string} name
 * @property {?string} place
 * @property {Amount} calls
 * @property {Amount} outermost
 * @property {Figure[]} figures By event. Those of hidden events must not be read.
 * @property {string} [absence] Why it has no figures.
 * @property {string[]} [facts]
 * @property {string[]} [remarks]
 * @property {{name: string, calls: Amount, totals: Amount[]}[]} [threads]
 * @property {Code} [code]
 * @property {Contexts} [contexts]
 * @property {Topdown} [topdown]
 * @property {{text: string, functions: string[]}} [listing]
 * @property {[count: number, areTooFew: boolean]} [units]
 * @property {number} [iterations] Of a benchmark, whose totals are those of one iteration.
 * @property {string} [by]
 * @property {Region[]} [groups] Each is named by its key.
 * @property {{heading: string, lines: string[]}[]} [slowest]
 */

/**
 * The title, unit and marks; the verdict, change and interval in words; and old, new, estimate, low and high.
 * @typedef {[string, string, number, string, string, string, Amount[]]} ChangeRow
 */
/**
 * @typedef {{name: string, absence: ?string, rows: ChangeRow[], growths?: Growth[], old?: Measured, remarks?:
 * string[]}} Pair
 */

/**
 * @typedef {object} Samples
 * @property {string[]} doubts
 * @property {string[]} regions Only their time was sampled.
 * @property {string} method
 * @property {boolean} inKernel
 * @property {number} frequency
 * @property {number} count
 * @property {Sampled[]} functions
 * @property {[count: number, frames: number[]][]} stacks
 */

/** @typedef {Record<"started" | "cpu" | "kernel" | "engine" | "producer", ?string>} RunTexts */
/** @typedef {Record<"elapsed" | "runs" | "ranks", Amount>} RunAmounts */
/**
 * @typedef {{command: string, failure: ?string, notes: string[], trappingSites: string[]} & RunTexts & RunAmounts} Run
 */

/**
 * @typedef {object} PageData
 * @property {Run} run
 * @property {?Run} oldRun
 * @property {{name: string, unit: string, hidden: boolean}[]} events
 * @property {number} leading The event that ranks regions.
 * @property {string[]} remarks
 * @property {string[]} notices
 * @property {?Gates} gates
 * @property {Nesting[]} tree
 * @property {?Samples} samples
 * @property {(Region | null)[]} regions In a comparison, the new side of each pair.
 * @property {Pair[]} pairs
 */

/** @type {PageData} */
const DATA = JSON.parse(document.getElementById("data")?.textContent ?? "");
/** @type {{total: 0, self: 1, min: 2, p50: 3, p99: 4, max: 5, marks: 6, spread: 7}} */
const FIGURE = {
	total: 0,
	self: 1,
	min: 2,
	p50: 3,
	p99: 4,
	max: 5,
	marks: 6,
	spread: 7
};
const MARKS = ["scaled", "approximate", "partial", "distorted", "unavailable"]; // By bit, as enum mark.
const TONES = ["", "bold", "dim", "bad", "good", "warning"];			// As enum tone.
const SHOWN_EVENTS = DATA.events.flatMap((event, index) => event.hidden ? [] : [index]);
const REGIONS = DATA.regions.flatMap(region => region ? [region] : []);
const HAS_BENCHMARKS = REGIONS.some(region => region.iterations !== undefined);
