// The chart and the address map, which show one moment.

/**
 * The holders' colours and, if a column is given, their bytes then. @param {Pool}
 * pool @param {Column} [column]
 */
function holderKeys(pool, column) {
  const [, , , live, reserved, , , , , coloured] = column ?? [];
  /** @param {string} colour @param {string} name @param {number} bytes */
  const key = (colour, name, bytes) => element(
      'span', {}, keyed(colour, column ? `${name}: ` : name),
      !!column && element('span', {class: 'faint'}, size(bytes)));
  let others = live;
  const keys = pool.holders.slice(0, pool.coloured).map((name, holder) => {
    others -= coloured?.[holder];
    return key(holderColour(pool, holder), name, coloured?.[holder]);
  });
  const hasOthers = pool.holders.length > pool.coloured;
  if (hasOthers) keys.push(key(holderColour(pool, -1), 'other holders', others));
  return [...keys, key('--reserved', 'reserved but free', Math.max(0, reserved - live))];
}

/** @param {Pool} pool @param {MapView} map @param {Child} caption */
function mapSection(pool, map, caption) {
  const legend =
      element('div', {class: 'legend'}, ...holderKeys(pool), keyed('--card', 'not reserved'));
  return pool.map.bytes > 0 &&
      section('addresses', 'Address map', caption, legend, map.canvas, map.detail);
}

/**
 * Gives the two sections, and the calls that choose and redraw their moment.
 * @param {Pool} pool
 */
function memoryViews(pool) {
  const map = new MapView(pool);
  if (isSnapshot) {
    const redraw = () => pool.map.bytes > 0 && map.show(0);
    return {chart: false, map: mapSection(pool, map, false), reveal: redraw, redraw};
  }
  const timeline = new Timeline(pool, show);
  const caption = element('h3', {id: 'moment'});
  const mapCaption = note();
  const legend = element('div', {id: 'stacked', class: 'legend'});

  /** @param {number} moment */
  function show(moment) {
    const [, at, , live, reserved] = pool.columns[moment];
    const name = `${when(at)}${moment === pool.peak_column ? ' (the peak)' : ''}`;
    caption.textContent = `At ${name}: ${size(live)} live, ${size(reserved)} reserved`;
    mapCaption.textContent = `At ${name}, the moment chosen on the chart.`;
    legend.replaceChildren(
        ...holderKeys(pool, pool.columns[moment]),
        pool.failures > 0 ? keyed('--alarm', 'failed allocations') : '');
    timeline.canvas.setAttribute('aria-valuenow', `${moment}`);
    timeline.canvas.setAttribute('aria-valuetext', caption.textContent);
    timeline.show(moment);
    if (pool.map.bytes > 0) map.show(moment);
  }

  /** @param {string} sign @param {string} name @param {number} factor */
  const zoomButton = (sign, name, factor) =>
      Object.assign(button(sign, () => timeline.zoomBy(factor)), {title: name, ariaLabel: name});
  const first = pool.failed[0]?.first;
  const buttons = element(
      'div', {class: 'buttons'},
      first !== undefined && button('First failure', () => show(first.column)),
      button('Peak', () => show(pool.peak_column)),
      button('End', () => show(pool.columns.length - 1)), zoomButton('+', 'Zoom in', 2),
      zoomButton('−', 'Zoom out', 0.5));
  const heading =
      element('div', {class: 'heading'}, element('h2', {}, 'Memory over time'), buttons);
  return {
    chart: element(
        'section', {id: 'memory', class: 'card'}, heading, timeline.canvas, caption, legend,
        note('Click, drag or use the arrow keys to choose a moment; + and − zoom around it.')),
    map: mapSection(pool, map, mapCaption),
    reveal: (/** @type {number} */ moment) => {
      show(moment);
      timeline.canvas.focus();
    },
    redraw: () => show(timeline.moment),
  };
}
