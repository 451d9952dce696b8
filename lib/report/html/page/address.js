// What the reader has chosen lives in the address, so that a link, a reload and Back show the same. Controls only call
// go(), and the parts of the page draw themselves from viewed().

/** @typedef {Record<string, string>} Choices An empty value takes its key out of the address. */
/** @typedef {{element: HTMLElement, keys: string[], draw: () => void, drawnFor: ?string}} Follower */

let view = new URLSearchParams(location.hash.slice(1));
/** @type {Follower[]} */
let followers = [];
let lastGesture = "";
let isPrinting = false;

/** @type {(key: string) => string} */
const viewed = key => view.get(key) ?? "";

/** @type {(keys: string[]) => string} */
const stateOf = keys => JSON.stringify([isPrinting, ...keys.map(viewed)]);

// A link opens scrolled to what it selects.
const isLoading = () => document.readyState === "loading";

const viewedEvent = () => SHOWN_EVENTS.find(event => DATA.events[event].name === viewed("event")) ?? DATA.leading;

/**
 * Calls `draw` once `element` is on the page, and whenever one of the keys changes for as long as it stays there.
 * @type {(element: HTMLElement, keys: string[], draw: () => void) => void}
 */
const follow = (element, keys, draw) => void followers.push({ element, keys, draw, drawnFor: null });

function redraw()
{
	for (const follower of followers) { // Drawing can add more, which this loop reaches too.
		const state = stateOf(follower.keys);
		if (follower.element.isConnected && state !== follower.drawnFor) {
			follower.drawnFor = state;
			follower.draw();
		}
	}
	followers = followers.filter(follower => follower.element.isConnected);
}

/**
 * @param {Choices} choices
 * @param {string} gesture Steps of one gesture in a row, such as typing a filter, are one step for Back.
 */
function go(choices, gesture = "")
{
	const former = `${view}`;
	for (const [key, value] of Object.entries(choices))
		value ? view.set(key, value) : view.delete(key);
	if (`${view}` === former)
		return;
	try {
		history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", `#${view}`);
	} catch {
		// A sandboxed preview may not change its address. The page works without that.
	}
	lastGesture = gesture;
	redraw();
}

addEventListener("popstate", () => {
	view = new URLSearchParams(location.hash.slice(1));
	lastGesture = "";
	redraw();
});
for (const type of ["beforeprint", "afterprint"])
	addEventListener(type, () => {
		isPrinting = type === "beforeprint";
		redraw();
	});
