// Goes into a page before its own script. It uses the page as a reader would, and leaves what it
// saw in the element #seen, as JSON in percent-encoding.

/** @type {string[]} */
const problems = [];
addEventListener('error', event => problems.push(event.message));
addEventListener('securitypolicyviolation', event => problems.push(event.blockedURI));

/** @param {string} selector */
function textsOf(selector) {
  return [...document.querySelectorAll(selector)].map(found => found.textContent);
}

/** @param {string} id */
function rowsOf(id) {
  const rows = [...document.querySelectorAll(`#${id} tbody tr`)];
  return rows.map(row => [...row.children].map(cell => cell.textContent).join('|'));
}

/** @param {HTMLElement} target @param {number} x @param {number} y Shares of its size. */
function pointAt(target, x, y) {
  const {left, top, width, height} = target.getBoundingClientRect();
  const where = {clientX: left + x * width, clientY: top + y * height};
  target.dispatchEvent(new PointerEvent('pointerdown', where));
}

/** @param {HTMLElement} target @param {string} key */
function press(target, key) {
  target.dispatchEvent(new KeyboardEvent('keydown', {key}));
}

/** @param {HTMLCanvasElement} map */
function lookAtMap(map) {
  const pixels = map.getContext('2d').getImageData(0, 0, map.width, map.height).data;
  let coloured = 0;
  for (let at = 0; at < pixels.length; at += 4) {
    if (Math.abs(pixels[at] - pixels[at + 2]) > 50) ++coloured;
  }
  pointAt(map, 0.5, 0.3);
  return {caption: textsOf('#moment')[0], detail: textsOf('#detail')[0], coloured};
}

/**
 * The colours down one column of pixels, each once. @param {HTMLCanvasElement}
 * chart @param {number} x
 */
function coloursDown(chart, x) {
  const style = getComputedStyle(chart);
  const names = ['--c0', '--c1', '--c2', '--reserved'];
  const pixels = chart.getContext('2d').getImageData(x * chart.width, 0, 1, chart.height).data;
  const found = new Set();
  for (let at = 0; at < pixels.length; at += 4) {
    const hex = [...pixels.slice(at, at + 3)].map(part => part.toString(16).padStart(2, '0'));
    found.add(names.find(name => style.getPropertyValue(name).trim() === `#${hex.join('')}`));
  }
  return [...found].filter(Boolean);
}

/** @param {string} text */
function click(text) {
  [...document.querySelectorAll('button')].find(each => each.textContent.startsWith(text))?.click();
}

/** @type {string[]} */
let drawnTexts = [];
const {fillText} = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function(text, x, y) {
  drawnTexts.push(text);
  fillText.call(this, text, x, y);
};

/** What the chart writes when it is next drawn. @param {() => void} draw */
function textsDrawnBy(draw) {
  drawnTexts = [];
  draw();
  return [...drawnTexts];
}

/** Lays the page out as on a phone, with every stack open, and then as before. */
function lookNarrow() {
  const {style} = document.documentElement;
  style.width = '390px';
  dispatchEvent(new Event('resize'));
  const height = document.body.scrollHeight;
  for (const details of document.querySelectorAll('details')) details.open = true;
  const overflows = document.body.scrollWidth > 390;
  style.width = '';
  dispatchEvent(new Event('resize'));
  return {height, overflows};
}

addEventListener('load', () => {
  const seen = {
    problems,
    injected: 'injected' in window || document.querySelector('img, b') !== null,
    overflows: document.documentElement.scrollWidth > innerWidth,
    headline: textsOf('h1')[0],
    text: document.querySelector('main').textContent,
    holders: rowsOf('holders'),
    failures: rowsOf('failures'),
    slow: rowsOf('slow'),
    growing: rowsOf('growing'),
    flames: textsOf('#flames button'),
    own_frames: textsOf('#holders .own'),
    sizes: [size(2.25 * 2 ** 30), size(2.75 * 2 ** 30)],
    narrow: lookNarrow(),
  };
  const [chart, map] = ['chart', 'map'].map(id => document.getElementById(id));
  if (map) seen.first = lookAtMap(map);
  click('evaluate');
  seen.widened_flames = textsOf('#flames button');
  if (chart) {
    seen.bands = coloursDown(chart, 0.6);
    seen.labels = textsDrawnBy(() => click('First failure'));
    seen.zoomed_labels = textsDrawnBy(() => click('+'));
    click('−');
    pointAt(chart, 0.999, 0.5);
    seen.clicked = lookAtMap(map);
    press(chart, 'Home');
    press(chart, 'ArrowRight');
    seen.keyed = lookAtMap(map);
    press(map, 'ArrowRight');
    seen.stepped = textsOf('#detail')[0];
  }
  document.querySelector('#pools button:last-child')?.click();
  seen.last_headline = textsOf('h1')[0];
  document.body.innerHTML = `<p id="seen">${encodeURIComponent(JSON.stringify(seen))}</p>`;
});
