// The outcomes of the limits. Each leads to the row that it is about.

const MOST_GATES_OPEN = 10;

/**
 * @param {Gate} gate
 * @param {(gate: Gate) => void} jumpTo
 */
function gateLine(gate, jumpTo)
{
	const { message, subject, tone } = gate, style = TONES[tone] === "dim" ? "dim" : `note ${TONES[tone]}`;
	const at = subject ? message.indexOf(` for ${subject}: `) : -1;
	if (!subject || at < 0)
		return make("p", style, message);
	const start = at + " for ".length;
	const line = make("p", `${style} gate`, message.slice(0, start), nameLink(subject, () => {}),
			  message.slice(start + subject.length));
	line.onclick = event => { // Dragging over the text to copy it is no click.
		if (event.target !== line || !getSelection()?.toString())
			jumpTo(gate);
	};
	return line;
}

/**
 * @param {Gates} gates
 * @param {(gate: Gate) => void} jumpTo
 */
function gatesCard({ summary, results }, jumpTo)
{
	const [failed, doubtful, others] =
		["bad", "warning", "dim"].map(tone => results.filter(gate => TONES[gate.tone] === tone));
	const lines = [...failed, ...doubtful, ...others].map(gate => gateLine(gate, jumpTo));
	const open = lines.splice(0, Math.min(failed.length + doubtful.length || lines.length, MOST_GATES_OPEN));
	const tone = failed.length ? "bad" : doubtful.length ? "warning" : "good";
	return card(make("span", tone, summary), [], open, folded(`${showCount(lines.length)} more`, lines));
}
