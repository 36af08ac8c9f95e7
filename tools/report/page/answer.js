// The top of the page: what happened, and what to do.

const BASES = {
  none: '',
  replayed: 'Checked by a replay on the simulated driver',
  estimated: 'An estimate (see --replay-seconds)',
  recorded: 'From what this run reserved; not replayed',
  snapshot: 'From the snapshot’s figures; not replayed',
};

/** @param {Pool} pool */
function headline(pool) {
  const last = pool.failed[pool.failed.length - 1];
  if (last) return `Out of memory: asked for ${size(last.bytes)} with ${size(last.live)} live`;
  const peak = `${size(pool.peak_live)} live at the peak`;
  if (!isSnapshot) return `${peak}, ${size(pool.peak_reserved)} reserved`;
  const [, , , live, reserved] = pool.columns[0];
  const now = `${size(live)} live, ${size(reserved)} reserved`;
  if (pool.failures === 0) return now;
  return report.error ? `Out of memory with ${now}` :
                        `${now}; ${count(pool.failures, 'allocation')} failed earlier`;
}

/** @param {Pool} pool */
function lead(pool) {
  const holdings = pool.failed.length > 0 ? pool.at_failure : pool.at_peak;
  const [first] = holdings.largest;
  const total =
      pool.total_bytes > 0 && pool.kind === 'device' ? `, of ${size(pool.total_bytes)}` : '';
  const peaks = isSnapshot || pool.failed.length > 0 ?
      ` The peaks were ${size(pool.peak_live)} live and ${size(pool.peak_reserved)} reserved` +
          `${total}.` :
      '';
  if (!first) return element('p', {class: 'lead'}, `No block was live.${peaks}`);
  return element(
      'p', {class: 'lead'}, 'The largest holder is ',
      element('strong', {}, holderName(pool, first.holder)),
      `, with ${size(first.bytes)} (${percent(first.bytes, holdings.bytes)}).${peaks}`);
}

/** @param {Pool} pool */
function caveats(pool) {
  const texts = [
    report.modelled &&
        'This trace has no layout, so reserved bytes and the map are modelled: its calls ran ' +
            'through the pool, with default settings, on the simulated driver.',
    pool.unplaced_blocks > 0 &&
        `${count(pool.unplaced_blocks, 'block')} did not fit the model, which leaves them out.`,
    report.cut_off && 'The trace was cut off, so the run may have gone on.',
    report.simulated && 'The program ran on the simulated driver; its times are not a GPU’s.',
    report.pools_left_out > 0 && `Not shown: ${count(report.pools_left_out, 'smaller pool')}.`,
  ];
  return texts.some(Boolean) && note(texts.filter(Boolean).join(' '));
}

/** @param {Advice} advice */
function adviceCard(advice) {
  const line = (/** @type {string} */ text) => element('code', {class: 'line'}, text);
  const basis = BASES[advice.basis];
  return element(
      'div', {class: 'card advice'}, element('h3', {}, advice.topic),
      element('p', {class: 'answer'}, advice.answer), advice.line && line(advice.line),
      element('p', {}, advice.reason),
      advice.check ? element('details', {}, element('summary', {}, basis), line(advice.check)) :
                     note(basis));
}

/** @param {Pool} pool */
function answerSection(pool) {
  const failed = pool.failed.length > 0 || (report.error !== '' && pool.failures > 0);
  return element(
      'section', {id: 'answer'}, element('h1', {class: failed ? 'alarm' : ''}, headline(pool)),
      errorCard(), lead(pool), caveats(pool),
      element('div', {class: 'row'}, ...pool.advice.map(adviceCard)));
}

function errorCard() {
  return report.error !== '' && element('pre', {id: 'error', class: 'card error'}, report.error);
}

const partsTitles = {
  device: 'The device’s memory',
  pinned: 'The host’s memory',
  managed: 'The device’s and the host’s memory',
};

/** Shows how the memory that a snapshot's pool draws on is used. @param {Pool} pool */
function partsSection(pool) {
  const colours = ['--c0', '--c2', '--c4', '--c5', '--c8', '--reserved'];
  const strips = pool.parts.map(
      ({bytes}, index) =>
          element('div', {style: `flex: ${bytes}; background: var(${colours[index]})`}));
  const keys =
      pool.parts.map(({name, bytes}, index) => keyed(colours[index], `${size(bytes)} ${name}`));
  return keys.length > 0 &&
      section(
             'parts', partsTitles[pool.kind], element('div', {class: 'parts'}, ...strips),
             element('div', {class: 'legend'}, ...keys));
}
