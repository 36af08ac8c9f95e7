// Who holds the memory, and whose share grows. Each section is false if it has nothing to say.

const HOLDERS_SHOWN = 6;
const STACKS_SHOWN = 3;

/**
 * The moments that the pool has sums for, the most telling first. @param {Pool}
 * pool @return {[number, string][]}
 */
function momentsOf(pool) {
  if (isSnapshot) return [[AT_PEAK, 'Live']];
  /** @type {[number, string][]} */
  const moments = [[AT_PEAK, 'At the peak']];
  if (pool.failed.length > 0) moments.unshift([AT_FAILURE, 'At the last failure']);
  if (pool.holdings.all.bytes[AT_END] > 0) moments.push([AT_END, 'At the end']);
  return moments;
}

/** @param {Held} held @param {number} moment */
function inBlocks(held, moment) {
  return `${size(held.bytes[moment])} in ${count(held.blocks[moment], 'block')}`;
}

/** @param {Pool} pool */
function whatIsLeft(pool) {
  const {all} = pool.holdings;
  if (isSnapshot) {
    return report.snapshot_reason === 'exit' ? `Never freed: ${inBlocks(all, AT_PEAK)}.` :
                                               `${inBlocks(all, AT_PEAK)}.`;
  }
  if (report.cut_off) {
    return `The trace was cut off with ${inBlocks(all, AT_END)} live. The program may have ` +
        'meant to free them later, so they need not be leaks.';
  }
  return all.blocks[AT_END] === 0 ?
      'Every block was freed in the end.' :
      `Never freed: ${inBlocks(all, AT_END)}, with what the program keeps until it ends.`;
}

/**
 * A holder's stacks, the largest first. Those that differ only inside frameworks count as one.
 * @param {Pool} pool @param {number} holder @param {number} moment
 */
function stacksOf(pool, holder, moment) {
  /** @type {Map<string, {stack: number, bytes: number}>} */
  const sums = new Map();
  for (const {holder: its, stack, held} of pool.holdings.by_stack) {
    if (its !== holder || held.bytes[moment] === 0) continue;
    const key = JSON.stringify(usersFrames(pool, stack));
    const sum = sums.get(key) ?? {stack, bytes: 0};
    sum.bytes += held.bytes[moment];
    sums.set(key, sum);
  }
  return [...sums.values()].sort((a, b) => b.bytes - a.bytes);
}

/** @param {Pool} pool */
function holdersSection(pool) {
  const {all, holders, by_holder} = pool.holdings;
  if (holders === 0) return false;
  const moments = momentsOf(pool);
  const [[main]] = moments;
  /** @param {Share} a @param {Share} b */
  const largerFirst = (a, b) => b.held.bytes[main] - a.held.bytes[main];
  /** @param {Child} name @param {Held} held @param {number} holder */
  const row = (name, held, holder) =>
      [name, ...moments.map(([moment]) => held.bytes[moment] > 0 ? size(held.bytes[moment]) : '–'),
       digits(held.blocks[main]),
       element(
           'div', {class: 'share'}, percent(held.bytes[main], all.bytes[main]),
           bar(held.bytes[main] / all.bytes[main], holderColour(pool, holder)))];
  const rows = [...by_holder].sort(largerFirst).map(({holder, held}) => {
    const stacks = stacksOf(pool, holder, main)
                       .slice(0, STACKS_SHOWN)
                       .map(
                           ({stack, bytes}) => stackDetails(
                               pool, stack, `${size(bytes)}, `, holderName(pool, holder)));
    return row(element('div', {}, keyedHolder(pool, holder), ...stacks), held, holder);
  });
  if (holders > rows.length) {
    const rest = (/** @type {'bytes'|'blocks'} */ field) => all[field].map(
        (sum, moment) => by_holder.reduce((left, {held}) => left - held[field][moment], sum));
    const name = count(holders - rows.length, 'other holder');
    rows.push(row(name, {bytes: rest('bytes'), blocks: rest('blocks')}, -1));
  }
  const hint = pool.stacks.length === 0 && !report.modelled &&
      ' Run with WARMPOOL_STACKS=on to see the lines that allocate.';
  return section(
      'holders', 'Holders', note(whatIsLeft(pool), hint),
      table(
          ['Holder', ...moments.map(([, name]) => name), 'Blocks', 'Share'], rows, HOLDERS_SHOWN));
}

/** @param {Pool} pool */
function outlook(pool) {
  if (pool.failed.length > 0) return `Memory first ran out at ${when(pool.failed[0].first.at)}.`;
  if (pool.until_full === '') return '';
  return isSnapshot ?
      `At this rate the pool is full in ${pool.until_full}.` :
      `At this rate the pool would be full ${pool.until_full} after the trace ends.`;
}

/** @param {Pool} pool */
function growingSection(pool) {
  const rows = pool.growing.map(
      ({name, holder, stack, live, grown, during, rate}) =>
          [element(
               'div', {}, keyed(holderColour(pool, holder), name),
               stackDetails(pool, stack, '', name)),
           element('strong', {}, rate || 'unknown'),
           `${size(grown)} in ${rate ? duration(during) : count(during, 'event')}`, size(live)]);
  return rows.length > 0 &&
      section(
             'growing', 'Holders that keep growing', element('p', {}, outlook(pool)),
             table(['Tag or call site', 'Rate', 'Grew by', 'Live'], rows, 4));
}
