// The chart of live bytes by holder, on which the reader chooses a moment.

const MARGIN = {
  left: 58,
  right: 6,
  top: 26,
  bottom: 22
};
const MOST_ZOOM = 64;

/** @typedef {{live: number, reserved: number, coloured: number[], failed: boolean}} Slice */

/**
 * What bounds the pool. A bound far above the run is left out, so that it does not flatten the
 * rest.
 * @param {Pool} pool @return {[number, string][]}
 */
function boundsOf({limit, outside, total_bytes, peak_live, peak_reserved, failures}) {
  /** @type {[number, string][]} */
  const bounds = [];
  if (limit !== null) bounds.push([limit, `limit ${size(limit)}`]);
  const room = total_bytes - (outside ?? 0);
  if (room > 0 && room < (limit ?? Infinity)) {
    const others = outside && outside > total_bytes / 100 ? `; others hold ${size(outside)}` : '';
    bounds.push([room, `full at ${size(room)}${others}`]);
  }
  const reach = (failures > 0 ? 4 : 2) * Math.max(peak_live, peak_reserved);
  return bounds.filter(([bytes]) => bytes <= reach);
}

class Timeline {
  /** @param {Pool} pool @param {(column: number) => void} choose */
  constructor(pool, choose) {
    this.pool = pool;
    this.moment = pool.peak_column;
    this.start = pool.columns[0][0];
    this.length = Math.max(1, pool.columns[pool.columns.length - 1][2] - this.start);
    this.from = this.start;
    this.zoom = 1;
    this.canvas = element('canvas', {
      'id': 'chart',
      'tabindex': '0',
      'role': 'slider',
      'aria-label': 'The chosen moment',
      'aria-valuemin': '0',
      'aria-valuemax': `${pool.columns.length - 1}`,
    });
    const point = (/** @type {PointerEvent} */ event) => {
      if (event.type === 'pointerdown' || event.buttons === 1) choose(this.nearest(event.clientX));
    };
    this.canvas.addEventListener('pointerdown', point);
    this.canvas.addEventListener('pointermove', point);
    this.canvas.addEventListener('keydown', event => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const last = pool.columns.length - 1;
      const step = {
        ArrowLeft: -1,
        ArrowRight: 1,
        PageDown: -20,
        PageUp: 20,
        Home: -last,
        End: last
      }[event.key];
      const factor = {'+': 2, '=': 2, '-': 0.5}[event.key];
      if (step === undefined && !factor) return;
      event.preventDefault();
      if (factor) this.zoomBy(factor);
      if (step) choose(Math.max(0, Math.min(last, this.moment + step)));
    });
  }

  get span() {
    return this.length / this.zoom;
  }

  get plotWidth() {
    return Math.max(1, this.canvas.clientWidth - MARGIN.left - MARGIN.right);
  }

  /** @param {number} at */
  x(at) {
    return MARGIN.left + this.plotWidth * (at - this.from) / this.span;
  }

  /** @param {number} clientX */
  nearest(clientX) {
    const x = clientX - this.canvas.getBoundingClientRect().left;
    const distances = this.pool.columns.map(([, at]) => Math.abs(this.x(at) - x));
    return distances.indexOf(Math.min(...distances));
  }

  /** @param {number} from */
  moveTo(from) {
    this.from = Math.max(this.start, Math.min(from, this.start + this.length - this.span));
    this.draw();
  }

  /** Zooms around the chosen moment. @param {number} factor */
  zoomBy(factor) {
    this.zoom = Math.max(1, Math.min(MOST_ZOOM, this.zoom * factor));
    this.moveTo(this.pool.columns[this.moment][1] - this.span / 2);
  }

  /** Scrolls as far as it must to show the moment. @param {number} moment */
  show(moment) {
    this.moment = moment;
    const at = this.pool.columns[moment][1];
    this.moveTo(Math.max(at - this.span, Math.min(this.from, at)));
  }

  /**
   * Each pixel shows the fullest column that touches it, so that the briefest peak shows. Between
   * columns it shows what the one before has left.
   * @param {number} pixels @return {Slice[]}
   */
  slices(pixels) {
    const {columns} = this.pool;
    const pixelOf = (/** @type {number} */ at) => at > this.from + this.span + 0.5 ?
        pixels :
        Math.min(pixels - 1, Math.floor(pixels * (at - this.from) / this.span));
    /** @type {Slice[]} */
    const slices =
        Array.from({length: pixels}, () => ({live: -1, reserved: 0, coloured: [], failed: false}));
    /** @param {number} first @param {number} last @param {Slice} shown */
    const fill = (first, last, shown) => {
      for (let pixel = Math.max(0, first); pixel <= Math.min(last, pixels - 1); ++pixel) {
        const slice = slices[pixel];
        if (shown.live > slice.live) [slice.live, slice.coloured] = [shown.live, shown.coloured];
        slice.reserved = Math.max(slice.reserved, shown.reserved);
        slice.failed ||= shown.failed;
      }
    };
    columns.forEach((column, index) => {
      const [begin, , end, live, , reserved, lastLive, lastReserved, failures, coloured, lastColoured] =
          column;
      const next = columns[index + 1] ? pixelOf(columns[index + 1][0]) : pixels;
      fill(pixelOf(begin), pixelOf(end), {live, reserved, coloured, failed: failures > 0});
      fill(
          pixelOf(end) + 1, next - 1,
          {live: lastLive, reserved: lastReserved, coloured: lastColoured, failed: false});
    });
    return slices;
  }

  draw() {
    const {pool} = this;
    const drawing = startDrawing(this.canvas);
    const bounds = boundsOf(pool);
    const top = Math.max(pool.peak_live, pool.peak_reserved, 8, ...bounds.map(([bytes]) => bytes));
    const floor = drawing.height - MARGIN.bottom;
    const y = (/** @type {number} */ bytes) => floor - (floor - MARGIN.top) * bytes / top;
    this.drawBands(drawing, y);
    this.drawAxes(drawing, y, top);
    this.drawMarks(drawing, y, bounds);
  }

  /** @param {Drawing} drawing @param {(bytes: number) => number} y */
  drawBands({pen, colour}, y) {
    const {pool} = this;
    const slices = this.slices(Math.floor(this.plotWidth));
    /** @param {string} name @param {(slice: Slice) => number} height */
    const band = (name, height) => {
      pen.fillStyle = colour(name);
      pen.beginPath();
      pen.moveTo(MARGIN.left, y(0));
      slices.forEach((slice, pixel) => {
        pen.lineTo(MARGIN.left + pixel, y(Math.max(0, height(slice))));
        pen.lineTo(MARGIN.left + pixel + 1, y(Math.max(0, height(slice))));
      });
      pen.lineTo(MARGIN.left + slices.length, y(0));
      pen.fill();
    };
    // Each band reaches down to zero, and the next one covers its lower part.
    band('--reserved', slice => slice.reserved);
    band(holderColour(pool, -1), slice => slice.live);
    for (let holder = pool.coloured - 1; holder >= 0; --holder) {
      band(
          holderColour(pool, holder),
          slice => slice.coloured.slice(0, holder + 1).reduce((sum, bytes) => sum + bytes, 0));
    }
    pen.fillStyle = colour('--alarm');
    slices.forEach(
        (slice, pixel) => slice.failed && pen.fillRect(MARGIN.left + pixel - 1, y(0) + 1, 2, 4));
  }

  /** @param {Drawing} drawing @param {(bytes: number) => number} y @param {number} top */
  drawAxes({pen, colour, width, height}, y, top) {
    pen.fillStyle = colour('--faint');
    pen.textAlign = 'right';
    for (const [bytes, text] of sizeTicks(top)) {
      pen.fillText(text, MARGIN.left - 8, y(bytes) + 4);
      pen.globalAlpha = 0.2;
      pen.fillRect(MARGIN.left - 4, Math.round(y(bytes)), this.plotWidth + 4, 1);
      pen.globalAlpha = 1;
    }
    if (!report.has_times) pen.fillText('event', MARGIN.left - 16, height - 3);
    pen.textAlign = 'center';
    for (const [at, text] of timeTicks(
             this.from, this.from + this.span, Math.max(2, this.plotWidth / 75))) {
      pen.fillRect(Math.round(this.x(at)), y(0), 1, 6);
      pen.fillText(text, Math.min(this.x(at), width - pen.measureText(text).width / 2), height - 3);
    }
  }

  /**
   * @param {Drawing} drawing @param {(bytes: number) => number} y @param {[number, string][]}
   *     bounds
   */
  drawMarks({pen, colour, width}, y, bounds) {
    const right = width - MARGIN.right;
    const isInView = (/** @type {number} */ x) => x >= MARGIN.left - 1 && x <= right + 1;
    /** @param {string} text @param {number} x @param {number} base @param {string} name */
    const label = (text, x, base, name) => {
      const wide = pen.measureText(text).width;
      const left = Math.max(MARGIN.left + 3, Math.min(x - wide / 2, right - wide));
      pen.fillStyle = colour('--card');
      pen.fillRect(left - 3, base - 12, wide + 6, 16);
      pen.fillStyle = colour(name);
      pen.fillText(text, left, base);
    };
    pen.textAlign = 'left';
    const [, at, , live] = this.pool.columns[this.moment];
    if (isInView(this.x(at))) {
      pen.fillStyle = colour('--ink');
      pen.fillRect(Math.round(this.x(at)) - 0.5, MARGIN.top, 1, y(0) - MARGIN.top);
      pen.beginPath();
      pen.arc(this.x(at), y(live), 4, 0, 2 * Math.PI);
      pen.fill();
    }
    const first = this.pool.failed[0]?.first;
    const showsFailure = first && isInView(this.x(first.at));
    // The failure's label has the top margin, so that of a bound goes to the far side.
    const boundsX = showsFailure && this.x(first.at) < (MARGIN.left + right) / 2 ? right : 0;
    for (const [bytes, text] of bounds) {
      pen.fillStyle = colour('--ink');
      for (let x = MARGIN.left; x < right; x += 9) {
        pen.fillRect(x, Math.round(y(bytes)) - 1, Math.min(5, right - x), 2);
      }
      label(text, boundsX, y(bytes) + (showsFailure && width < 500 ? 18 : -7), '--ink');
    }
    if (showsFailure) {
      pen.fillStyle = colour('--alarm');
      pen.fillRect(Math.round(this.x(first.at)) - 1, 16, 2, y(0) - 16);
      label(`first failure, ${when(first.at)}`, this.x(first.at), 12, '--alarm');
    }
  }
}
