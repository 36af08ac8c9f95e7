// Puts the page together, one pool at a time.

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

let redraw = () => {};

/** @param {Pool} pool */
function showPool(pool) {
  const views = memoryViews(pool);
  // After a diagnosis the holders matter more than the settings do.
  const [early, late] =
      pool.diagnosis.cause === 'none' ? [adviceSection(pool), false] : [false, adviceSection(pool)];
  const sections = [
    answerSection(pool), views.chart, growingSection(pool), partsSection(pool), early,
    holdersSection(pool), flameSection(pool), failuresSection(pool, views.reveal), late, views.map,
    sizesSection(pool), slowSection(pool, views.reveal)
  ];
  part('report').replaceChildren(element('div', {}, ...sections));
  [...part('pools').children].forEach(
      (tab, index) => tab.setAttribute('aria-pressed', `${report.pools[index] === pool}`));
  redraw = views.redraw;
  redraw();
}

function start() {
  const {file, command, origin, pools} = report;
  document.title = `${file} · warmpool report`;
  const isLive = report.snapshot_reason === 'published';
  const kind = !isSnapshot ? count(report.events, 'event') :
      isLive               ? 'published figures' :
                             `snapshot (${report.snapshot_reason})`;
  part('source').append(element('strong', {}, 'warmpool report'), [
    '', !isLive && file, kind, origin, command
  ].filter((text, at) => text || at === 0).join(' · '));
  if (pools.length === 0) {
    part('report').append(element('h1', {}, 'No pool was used'), errorText() || '');
    return;
  }
  if (pools.length > 1) {
    for (const pool of pools) {
      part('pools').append(button(`${pool.name} · ${size(pool.peak_live)}`, () => showPool(pool)));
    }
  }
  showPool(pools[0]);
  addEventListener('resize', () => redraw());
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => redraw());
}

start();
