// The tables of calls and sizes. Each gives false if it has nothing to say.

/** @param {Pool} pool @param {Call} call */
function caller(pool, {holder, stack}) {
  return element(
      'div', {}, keyedHolder(pool, holder),
      stackDetails(pool, stack, '', holderName(pool, holder)));
}

/** @param {Pool} pool @param {(column: number) => void} show */
function failuresSection(pool, show) {
  if (pool.failed.length === 0) return false;
  let unlisted = pool.failures;
  const rows = pool.failed.map(({first, count: times, least_bytes, most_bytes, last_at}) => {
    unlisted -= times;
    const asked = [...new Set([size(least_bytes), size(most_bytes)])].join(' to ');
    const moment = button(when(first.at), () => show(first.column));
    return [caller(pool, first), digits(times), asked, moment, size(first.live), when(last_at)];
  });
  return section(
      'failures', count(pool.failures, 'failed allocation'),
      table(['For', 'Times', 'Asked', 'First', 'Live then', 'Last'], rows, 4),
      unlisted > 0 && note(`Other holders had the other ${digits(unlisted)}.`));
}

/** @param {Pool} pool */
function sizesSection(pool) {
  const most = Math.max(1, ...pool.sizes.map(band => band.live_bytes));
  const rows = pool.sizes.map(band => {
    const from = band.up_to > 512 ? roundSize(band.up_to / 2) : 'up';
    const made = isSnapshot ? [] : [digits(band.allocations)];
    return [
      `${from} to ${roundSize(band.up_to)}`, ...made, digits(band.live_blocks),
      size(band.live_bytes), bar(band.live_bytes / most, '--c8')
    ];
  });
  const headings = isSnapshot ? ['Blocks'] : ['Allocations', 'At the peak'];
  return rows.length > 0 &&
      foldedSection('sizes', 'Sizes', table(['Size', ...headings, 'Live', ''], rows));
}

/** @param {Pool} pool @param {(column: number) => void} show */
function slowSection(pool, show) {
  const slow = `${count(pool.slow_calls, 'call')} took a slow path`;
  if (isSnapshot) {
    const rows =
        pool.driver_calls.map(call => [call.name, digits(call.calls), duration(call.nanoseconds)]);
    return pool.slow_calls + rows.length > 0 &&
        foldedSection(
               'slow', 'Slow calls',
               note(`${slow}, the slowest for ${duration(pool.slowest_nanoseconds)}.`),
               rows.length > 0 && table(['Driver call', 'Calls', 'Time'], rows));
  }
  const rows = pool.slowest.map(call => {
    const moment = button(when(call.at), () => show(call.column));
    const what = `${call.what} ${size(call.bytes)}`;
    return [caller(pool, call), what, duration(call.nanoseconds), call.thread, moment];
  });
  return foldedSection(
      'slow', 'Slowest calls',
      note(report.modelled ? 'This kind of trace does not say how long calls took.' : `${slow}.`),
      rows.length > 0 && table(['For', 'Call', 'Took', 'Thread', 'When'], rows, 8));
}
