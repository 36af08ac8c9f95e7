// The data that page.cpp writes; report.hpp explains the fields. An index of -1 refers to nothing.

/**
 * @typedef {[begin: number, at: number, end: number, live: number, reserved: number,
 *     leastLive: number, mostReserved: number, lastLive: number, lastReserved: number]} Column
 * @typedef {[offset: number, bytes: number, first: number, until: number, holder: number,
 *     stack: number, address: string]} Piece
 * @typedef {{cells: number, reserved: string, live: string, colour: string, blocks: number}}
 *     Remainder
 * @typedef {{bytes: number, reserved: Piece[], blocks: Piece[], remainder: Remainder}} AddressMap
 * @typedef {{holder: number, bytes: number, blocks: number,
 *     stacks: {stack: number, bytes: number}[]}} HolderShare
 * @typedef {{bytes: number, blocks: number, holders: number, largest: HolderShare[]}} Holdings
 * @typedef {{up_to: number, allocations: number, live_blocks: number, live_bytes: number}} SizeBand
 * @typedef {{at: number, column: number, what: string, bytes: number, live: number,
 *     nanoseconds: number, thread: number, holder: number, stack: number}} Call
 * @typedef {{topic: string, answer: string, reason: string, line: string, check: string,
 *     basis: 'none'|'replayed'|'estimated'|'recorded'|'snapshot'}} Advice
 * @typedef {{name: string, kind: ('device'|'pinned'|'managed'), backing: string,
 *     total_bytes: number,
 *     peak_live: number, peak_reserved: number, allocations: number, failures: number,
 *     slow_calls: number, slowest_nanoseconds: number, unplaced_blocks: number, columns: Column[],
 *     peak_column: number, map: AddressMap, holders: string[], stacks: string[][],
 *     at_peak: Holdings, at_failure: Holdings, at_end: Holdings, sizes: SizeBand[],
 *     slowest: Call[], failed: Call[], parts: {name: string, bytes: number}[], advice: Advice[],
 *     driver_calls: {name: string, calls: number, nanoseconds: number}[]}} Pool
 * @typedef {{file: string, command: string, snapshot_reason: string, origin: string,
 *     error: string, events: number, has_times: boolean, modelled: boolean, cut_off: boolean,
 *     simulated: boolean, pools: Pool[], pools_left_out: number}} Report
 * @typedef {Node|string|false} Child
 */

/** @type {Report} */
const report = JSON.parse(document.getElementById('data')?.textContent ?? '');
const isSnapshot = report.snapshot_reason !== '';
