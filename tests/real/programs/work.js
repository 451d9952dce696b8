// Compiled code, exceptions, a worker thread, the thread pool and a child process.
const { execFileSync } = require("child_process");
const { existsSync } = require("fs");
const { promisify } = require("util");
const { Worker } = require("worker_threads");
const zlib = require("zlib");

function sum()
{
	let total = 0;
	for (let i = 0; i < 20000; i++) {
		try {
			total += JSON.parse(i % 100 ? `{"n": ${i}}` : "{").n;
		} catch {
			total++;
		}
	}
	return total;
}

async function main()
{
	do {
		const worker =
			new Worker(`require("worker_threads").parentPort.postMessage((${sum})())`, { eval : true });
		const answer = new Promise((resolve) => worker.on("message", resolve));
		let size = 0;
		for (let i = 0; i < 50; i++)
			size += (await promisify(zlib.gzip)("text".repeat(i * 100))).length;
		console.log(sum(), await answer, size, execFileSync("echo", [ "child" ]).toString());
	} while (existsSync("repeat"));
}

main();
