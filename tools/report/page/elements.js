// Builds the page. Strings only ever become text nodes, so that a user's text stays text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Object<string, string>} attributes
 * @param {...Child} children Those that are false or empty are left out.
 */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children) {
    if (child) made.append(child);
  }
  return made;
}

/** @param {...Child} children */
function note(...children) {
  return element('p', {class: 'faint'}, ...children);
}

/** @param {string} id @param {string} title @param {...Child} children */
function section(id, title, ...children) {
  return element('section', {id, class: 'card'}, element('h2', {}, title), ...children);
}

/** @param {string} text @param {() => void} action */
function button(text, action) {
  const made = element('button', {type: 'button'}, text);
  made.addEventListener('click', action);
  return made;
}

/** @param {string} colour A CSS variable's name. @param {string} text */
function keyed(colour, text) {
  const swatch = element('span', {class: 'swatch', style: `background: var(${colour})`});
  return element('span', {}, swatch, text);
}

/** @param {number} share From 0 to 1. @param {string} colour */
function bar(share, colour) {
  const style = `width: ${100 * share}%; background: var(${colour})`;
  return element('div', {class: 'bar'}, share > 0 && element('div', {style}));
}

/** @param {Pool} pool @param {number} holder */
function keyedHolder(pool, holder) {
  return keyed(holderColour(pool, holder), holderName(pool, holder));
}

/** @param {string} text */
function codeLine(text) {
  return element('code', {class: 'line'}, text);
}

/**
 * A section that starts closed. @param {string} id @param {string} title @param {...Child}
 * children
 */
function foldedSection(id, title, ...children) {
  const summary = element('summary', {}, element('h2', {}, title));
  return element('details', {id, class: 'card'}, summary, ...children);
}

/**
 * On a narrow page each cell shows its own heading.
 * @param {string[]} headings @param {Child[][]} rows @param {number} shown The others need a click.
 */
function table(headings, rows, shown = Infinity) {
  const head = element('tr', {}, ...headings.map(text => element('th', {scope: 'col'}, text)));
  const body = rows.map(
      row => element(
          'tr', {}, ...row.map((cell, at) => element('td', {'data-heading': headings[at]}, cell))));
  const made = element('table', {}, element('thead', {}, head), element('tbody', {}, ...body));
  if (rows.length <= shown + 1) return made;
  for (const row of body.slice(shown)) row.hidden = true;
  const more = button(`Show ${rows.length - shown} more`, () => {
    for (const row of body) row.hidden = false;
    more.remove();
  });
  return element('div', {}, made, more);
}

/** Clears a canvas, and gives its pen, in CSS pixels. @param {HTMLCanvasElement} canvas */
function startDrawing(canvas) {
  const {clientWidth: width, clientHeight: height} = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  pen.font = `12px ${style.fontFamily}`;
  return {pen, width, height, colour: (/** @type {string} */ name) => style.getPropertyValue(name)};
}

/** @typedef {ReturnType<typeof startDrawing>} Drawing */
