// The data that page.cpp writes; report.hpp explains the fields. An index of -1 refers to nothing.

/**
 * @typedef {[begin: number, at: number, end: number, live: number, reserved: number,
 *     mostReserved: number, lastLive: number, lastReserved: number, failures: number,
 *     coloured: number[], lastColoured: number[]]} Column
 * @typedef {[offset: number, bytes: number, first: number, until: number, holder: number,
 *     stack: number, address: string]} Piece
 * @typedef {{cells: number, reserved: string, live: string, colour: string, blocks: number}}
 *     Remainder
 * @typedef {{bytes: number, reserved: Piece[], blocks: Piece[], remainder: Remainder}} AddressMap
 * @typedef {[name: string, place: string, isFrameworks: boolean]} Frame
 * @typedef {{bytes: number[], blocks: number[]}} Held
 * @typedef {{holder: number, stack: number, held: Held}} Share
 * @typedef {{all: Held, holders: number, by_holder: Share[], by_stack: Share[]}} Holdings
 * @typedef {{name: string, holder: number, stack: number, live: number, grown: number,
 *     during: number, rate: string}} Grower
 * @typedef {{up_to: number, allocations: number, live_blocks: number, live_bytes: number}} SizeBand
 * @typedef {{at: number, column: number, what: string, bytes: number, live: number,
 *     nanoseconds: number, thread: string, holder: number, stack: number}} Call
 * @typedef {{first: Call, count: number, least_bytes: number, most_bytes: number,
 *     last_at: number}} Failures
 * @typedef {{cause: string, headline: string, facts: string[],
 *     remedies: {text: string, line: ?string}[]}} Diagnosis
 * @typedef {{topic: string, answer: string, reason: string, line: string, check: string,
 *     basis: 'none'|'replayed'|'estimated'|'recorded'|'snapshot'}} Advice
 * @typedef {{name: string, kind: ('device'|'pinned'|'managed'), uuid: string, bus_id: string,
 *     total_bytes: number, limit: ?number, outside: ?number, peak_live: number,
 *     peak_reserved: number, failures: number, slow_calls: number, slowest_nanoseconds: number,
 *     unplaced_blocks: number, diagnosis: Diagnosis, growing: Grower[], until_full: string,
 *     columns: Column[], peak_column: number, map: AddressMap, holders: string[], coloured: number,
 *     frames: Frame[], stacks: {frames: number[], own: number}[], holdings: Holdings,
 *     sizes: SizeBand[], slowest: Call[], failed: Failures[],
 *     parts: {name: string, bytes: number}[], advice: Advice[],
 *     driver_calls: {name: string, calls: number, nanoseconds: number}[]}} Pool
 * @typedef {{file: string, command: string, snapshot_reason: string, origin: string,
 *     error: string, notes: string[], events: number, has_times: boolean, modelled: boolean,
 *     cut_off: boolean, simulated: boolean, pools: Pool[], pools_left_out: number}} Report
 * @typedef {Node|string|false} Child
 */

// The indexes of a Held's lists.
const [AT_PEAK, AT_FAILURE, AT_END] = [0, 1, 2];

/** @type {Report} */
const report = JSON.parse(document.getElementById('data')?.textContent ?? '');
const isSnapshot = report.snapshot_reason !== '';
