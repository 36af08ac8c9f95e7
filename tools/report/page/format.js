// How values read.

const COLOURS = 8;

/** As the command writes them. @param {number} bytes */
function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  const names = ['KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let name = 0;
  for (bytes /= 1024; bytes >= 1024; bytes /= 1024) ++name;
  // The command rounds a tie to the even digit, and toFixed rounds it up.
  if (bytes % 1 === 0.25) bytes -= 0.01;
  return `${bytes.toFixed(1)} ${names[name]}`;
}

/** @param {number} bytes */
function roundSize(bytes) {
  return size(bytes).replace('.0', '');
}

/** @param {number} value */
function digits(value) {
  return value.toLocaleString('en-US');
}

/** @param {number} value @param {string} noun */
function count(value, noun) {
  return `${digits(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** @param {number} part @param {number} whole */
function percent(part, whole) {
  const share = whole > 0 ? 100 * part / whole : 0;
  return share > 0 && share < 1 ? '<1%' : `${Math.round(share)}%`;
}

/** @param {number} nanoseconds @return {[number, string]} */
function timeUnit(nanoseconds) {
  if (nanoseconds >= 3 * 3.6e12) return [3.6e12, 'h'];
  if (nanoseconds >= 5 * 6e10) return [6e10, 'min'];
  /** @type {[number, string][]} */
  const units = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
  return units.find(([least]) => nanoseconds >= least) ?? [1, 'ns'];
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  const [step, name] = timeUnit(nanoseconds);
  return `${digits(Number((nanoseconds / step).toPrecision(3)))} ${name}`;
}

/** @param {number} at Nanoseconds, or an event's number. */
function when(at) {
  return report.has_times ? duration(at) : `event ${digits(at + 1)}`;
}

/** @param {Pool} pool @param {number} holder */
function holderName(pool, holder) {
  return pool.holders[holder] ?? 'a holder that the page has no room to name';
}

/** The name of a CSS variable. @param {Pool} pool @param {number} holder */
function holderColour(pool, holder) {
  return `--c${holder >= 0 && holder < pool.coloured ? holder : COLOURS}`;
}

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
