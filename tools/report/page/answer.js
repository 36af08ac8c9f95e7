// The top of the page: what happened, and what to do.

const BASES = {
  none: '',
  replayed: 'Checked by a replay on the simulated driver',
  estimated: 'An estimate (see --replay-seconds)',
  recorded: 'From what this run reserved; not replayed',
  snapshot: 'From the snapshot’s figures; not replayed',
};

/** @type {Object<string, string>} */
const CAUSES = {
  'leak': 'a leak',
  'limit': 'the limit',
  'outside': 'memory held outside the pool',
  'scattered': 'scattered memory',
  'too-large': 'the job is too large',
  'driver': 'the driver refused',
};

/** For a pool with no diagnosis. @param {Pool} pool */
function plainHeadline(pool) {
  const first = pool.failed[0]?.first;
  if (first) return `Out of memory: asked for ${size(first.bytes)} with ${size(first.live)} live`;
  if (!isSnapshot)
    return `${size(pool.peak_live)} live at the peak, ${size(pool.peak_reserved)} reserved`;
  const [, , , live, reserved] = pool.columns[0];
  return `${size(live)} live, ${size(reserved)} reserved`;
}

/** @param {Pool} pool */
function largestHolder(pool) {
  const {all, by_holder} = pool.holdings;
  const [[moment]] = momentsOf(pool);
  const [first] = [...by_holder].sort((a, b) => b.held.bytes[moment] - a.held.bytes[moment]);
  const bytes = first?.held.bytes[moment];
  if (!bytes) return element('p', {class: 'lead'}, 'No block was live.');
  return element(
      'p', {class: 'lead'}, 'The largest holder is ',
      element('strong', {}, holderName(pool, first.holder)),
      `, with ${size(bytes)} (${percent(bytes, all.bytes[moment])}).`);
}

/** Sets what is between backticks as code. @param {string} text */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((piece, at) => at % 2 ? element('code', {}, piece) : piece);
}

/** @param {Pool} pool */
function diagnosisCard({diagnosis: {cause, headline, facts, remedies}, failures, until_full}) {
  const failed = failures > 0 && !until_full;
  const steps = remedies.map(
      ({text, line}) => element(
          'li', {}, ...withCode(`${capitalised(text)}${line ? ':' : '.'}`),
          !!line && codeLine(line)));
  const points = facts.map(fact => element('li', {}, `${capitalised(fact)}.`));
  return element(
      'div', {id: 'diagnosis', class: `card ${failed ? 'failed' : 'warned'}`},
      element(
          'p', {class: 'verdict'},
          `${failed ? 'Out of memory' : 'Warning'}${cause in CAUSES ? `: ${CAUSES[cause]}` : ''}`),
      element('h1', {}, capitalised(headline)),
      element(
          'div', {class: 'halves'},
          steps.length > 0 &&
              element('div', {}, element('h3', {}, 'What to do'), element('ol', {}, ...steps)),
          points.length > 0 &&
              element(
                  'div', {}, element('h3', {}, 'Where the memory is'),
                  element('ul', {}, ...points))),
      report.error !== '' && failures > 0 &&
          element('details', {}, element('summary', {}, 'The program’s error'), errorText()));
}

/** Names the GPU as nvidia-smi does. @param {Pool} pool */
function gpuLine({name, uuid, bus_id, total_bytes}) {
  const parts = [name, total_bytes > 0 && size(total_bytes), uuid, bus_id && `bus ${bus_id}`];
  const isKnown = !report.modelled || uuid !== '' || total_bytes > 0;
  return isKnown && element('p', {id: 'gpu', class: 'faint'}, parts.filter(Boolean).join(' · '));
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
    ...report.notes.map(text => `${capitalised(text)}.`),
  ];
  return texts.some(Boolean) && note(texts.filter(Boolean).join(' '));
}

/** @param {Advice} advice */
function adviceCard(advice) {
  const basis = BASES[advice.basis];
  return element(
      'div', {class: 'card advice'}, element('h3', {}, advice.topic),
      element('p', {class: 'answer'}, advice.answer), advice.line && codeLine(advice.line),
      element('p', {}, advice.reason),
      advice.check ? element('details', {}, element('summary', {}, basis), codeLine(advice.check)) :
                     note(basis));
}

/** @param {Pool} pool */
function adviceSection(pool) {
  return element('section', {id: 'advice', class: 'row'}, ...pool.advice.map(adviceCard));
}

/** @param {Pool} pool */
function answerSection(pool) {
  const answer = pool.diagnosis.cause !== 'none' ? [diagnosisCard(pool)] : [
    element('h1', {}, plainHeadline(pool)), pool.failures > 0 && errorText(), largestHolder(pool)
  ];
  return element('section', {id: 'answer'}, gpuLine(pool), ...answer, caveats(pool));
}

function errorText() {
  return report.error !== '' && element('pre', {id: 'error', class: 'line'}, report.error);
}

const partsTitles = {
  device: 'The device’s memory',
  pinned: 'The host’s memory',
  managed: 'The device’s and the host’s memory',
};

/** Shows how the memory that a snapshot's pool draws on is used. @param {Pool} pool */
function partsSection(pool) {
  // None of these is a holder's colour.
  const colours = ['--ink', '--faint', '--c8', '--slate', '--warning', '--reserved'];
  const strips = pool.parts.map(
      ({bytes}, index) =>
          element('div', {style: `flex: ${bytes}; background: var(${colours[index]})`}));
  const keys = pool.parts.map(
      ({name, bytes}, index) => bytes > 0 && keyed(colours[index], `${size(bytes)} ${name}`));
  return keys.length > 0 &&
      section(
             'parts', partsTitles[pool.kind], element('div', {class: 'parts'}, ...strips),
             element('div', {class: 'legend'}, ...keys));
}
