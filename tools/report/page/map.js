// The address map: addresses run along rows, as text does.

const MAP_ROWS = 8;

class MapView {
  /** @param {Pool} pool */
  constructor(pool) {
    this.pool = pool;
    this.moment = 0;
    /** The live ones that are listed, by address. @type {Piece[]} */
    this.blocks = [];
    /** @type {Piece|undefined} */
    this.chosen = undefined;
    this.detail = element('div', {'id': 'detail', 'aria-live': 'polite'});
    this.canvas = element('canvas', {
      'id': 'map',
      'tabindex': '0',
      'role': 'application',
      'aria-label': 'Address map. The arrow keys step through its blocks.',
    });
    const point = (/** @type {PointerEvent} */ event) => this.pointAt(event);
    this.canvas.addEventListener('pointermove', point);
    this.canvas.addEventListener('pointerdown', point);
    this.canvas.addEventListener('keydown', event => {
      const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
      if (!step) return;
      event.preventDefault();
      const index = this.chosen ? this.blocks.indexOf(this.chosen) + step : 0;
      if (this.blocks[index]) this.choose(this.blocks[index]);
    });
  }

  /** @param {Piece} piece */
  isThere([, , first, until]) {
    return first <= this.moment && this.moment < until;
  }

  /** @param {number} moment */
  show(moment) {
    this.moment = moment;
    this.blocks = this.pool.map.blocks.filter(b => this.isThere(b)).sort((a, b) => a[0] - b[0]);
    this.choose(undefined, note(this.hint()));
  }

  hint() {
    const {bytes, remainder} = this.pool.map;
    const unlisted = ' Blocks too many to list are drawn in sum.';
    return `Each row is ${size(Math.round(bytes / MAP_ROWS))} of addresses. Point at a block, ` +
        `or step through them with the arrow keys.${remainder.blocks > 0 ? unlisted : ''}`;
  }

  /** @param {Piece|undefined} block @param {Node|string} otherwise */
  choose(block, otherwise = '') {
    this.chosen = block;
    this.draw();
    if (!block) return this.detail.replaceChildren(otherwise);
    const [, bytes, , , holder, stack, address] = block;
    this.detail.replaceChildren(
        keyedHolder(this.pool, holder),
        report.modelled ? `: ${size(bytes)}` : `: ${size(bytes)} at ${address}`,
        note(usersFrames(this.pool, stack).slice(0, 3).map(shortFrame).join(' ← ')));
  }

  /** How full of unlisted pieces a cell is. @param {string} levels @param {number} cell */
  level(levels, cell) {
    const index = this.moment * this.pool.map.remainder.cells + cell;
    return levels ? (levels.charCodeAt(index) - 'a'.charCodeAt(0)) / 25 : 0;
  }

  /** @param {number} cell */
  cellHolder(cell) {
    const {colour, cells} = this.pool.map.remainder;
    return Number(colour[this.moment * cells + cell]);
  }

  /** @param {PointerEvent} event */
  pointAt(event) {
    const {bytes, reserved, remainder} = this.pool.map;
    const box = this.canvas.getBoundingClientRect();
    const row =
        Math.min(MAP_ROWS - 1, Math.floor(MAP_ROWS * (event.clientY - box.top) / box.height));
    const offset = (row + (event.clientX - box.left) / box.width) * bytes / MAP_ROWS;
    /** @param {number} slack @return {(piece: Piece) => boolean} */
    const within = slack => ([at, length]) => at - slack <= offset && offset < at + length + slack;
    const pixel = bytes / MAP_ROWS / box.width;
    const block = this.blocks.find(within(0)) ?? this.blocks.find(within(pixel));
    const cell = Math.floor(offset / bytes * remainder.cells);
    const full = this.level(remainder.live, cell);
    if (block) return this.choose(block);
    if (full > 0) {
      const holder = this.cellHolder(cell);
      const mostly = holder < COLOURS ? `, mostly ${holderName(this.pool, holder)}` : '';
      const part = `${percent(full, 1)} of this ${size(Math.round(bytes / remainder.cells))}`;
      return this.choose(undefined, `Unlisted blocks fill up to ${part}${mostly}.`);
    }
    const held = this.level(remainder.reserved, cell) > 0 ||
        reserved.some(range => this.isThere(range) && within(0)(range));
    this.choose(undefined, held ? 'Reserved, and free.' : 'Not reserved at this moment.');
  }

  draw() {
    const {bytes, reserved, remainder} = this.pool.map;
    const {pen, width, height, colour} = startDrawing(this.canvas);
    const pitch = height / MAP_ROWS;
    const scale = width * MAP_ROWS / bytes;
    /** @param {string} style @param {number} offset @param {number} length @param {number} full */
    const paint = (style, offset, length, full = 1, gap = 0) => {
      pen.fillStyle = style;
      const from = offset * scale;
      const to = from + Math.max(length * scale > 4 ? length * scale - gap : length * scale, 0.2);
      const tall = (pitch - 3) * full;
      for (let row = Math.floor(from / width); row * width < to; ++row) {
        pen.fillRect(from - row * width, (row + 1) * pitch - 3 - tall, to - from, tall);
      }
    };
    const grey = colour('--reserved');
    const palette =
        Array.from({length: COLOURS + 1}, (_, index) => colour(holderColour(this.pool, index)));
    const cellBytes = bytes / remainder.cells;

    pen.strokeStyle = colour('--rule');
    for (let row = 0; row < MAP_ROWS; ++row) {
      pen.strokeRect(0.5, row * pitch + 0.5, width - 1, pitch - 4);
    }
    for (const range of reserved) {
      if (this.isThere(range)) paint(grey, range[0], range[1] + 1 / scale);
    }
    for (let cell = 0; cell < remainder.cells; ++cell) {
      const [held, live] = [this.level(remainder.reserved, cell), this.level(remainder.live, cell)];
      if (held > 0) paint(grey, cell * cellBytes, cellBytes + 1 / scale, held);
      if (live > 0) paint(palette[this.cellHolder(cell)], cell * cellBytes, cellBytes, live);
    }
    for (const [offset, length, , , holder] of this.blocks) {
      paint(palette[holder] ?? palette[COLOURS], offset, length, 1, 1);
    }
    if (this.chosen) paint(colour('--ink'), this.chosen[0], Math.max(this.chosen[1], 2 / scale));
  }
}
