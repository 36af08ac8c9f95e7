// The flame graph: live bytes by call stack, with the outermost call on top.

// A narrower box could be neither read nor pointed at.
const THINNEST_FLAME = 0.004;

class FlameNode {
  /** @param {string} name @param {string} place @param {FlameNode|undefined} parent */
  constructor(name, place, parent) {
    this.name = name;
    this.place = place;
    this.parent = parent;
    this.bytes = 0;
    /** The one holder of all its bytes, or else -1. @type {number|undefined} */
    this.holder = undefined;
    /** @type {Map<string, FlameNode>} */
    this.children = new Map();
  }

  /** @param {string} name @param {string} place @param {number} bytes @param {number} holder */
  addChild(name, place, bytes, holder) {
    const key = `${name}\n${place}`;
    const child = this.children.get(key) ?? new FlameNode(name, place, this);
    this.children.set(key, child);
    child.bytes += bytes;
    child.holder = (child.holder ?? holder) === holder ? holder : -1;
    return child;
  }
}

/** @param {Pool} pool @param {number} moment */
function flameTree(pool, moment) {
  const root = new FlameNode('all live blocks', '', undefined);
  let unsampled = root.bytes = pool.holdings.all.bytes[moment];
  for (const {holder, stack, held} of pool.holdings.by_stack) {
    const bytes = held.bytes[moment];
    if (bytes === 0) continue;
    unsampled -= bytes;
    const {frames, own} = pool.stacks[stack];
    const shown = frames.map(at => pool.frames[at]).filter((frame, at) => at === own || !frame[2]);
    shown.reduceRight(
        (node, frame) => node.addChild(shortFrame(frame), frame[1], bytes, holder), root);
  }
  if (unsampled > 0) root.addChild('not sampled, or too small to list', '', unsampled, -1);
  return root;
}

class FlameGraph {
  /** @param {Pool} pool */
  constructor(pool) {
    this.pool = pool;
    this.boxes = element('div', {id: 'flames'});
    this.detail = element('p', {'id': 'flame-detail', 'aria-live': 'polite'});
    this.total = 0;
  }

  /** @param {number} moment */
  show(moment) {
    const root = flameTree(this.pool, moment);
    this.total = root.bytes;
    this.zoom(root);
    this.detail.replaceChildren(element(
        'span', {class: 'faint'},
        'A box is as wide as the bytes that were allocated under that call. Click one to widen it.'));
  }

  /** Gives the node the whole width, under its callers. @param {FlameNode} node */
  zoom(node) {
    let view = this.branch(node, node.bytes);
    for (let caller = node.parent; caller; caller = caller.parent) {
      view = element('div', {}, this.box(caller), view);
    }
    this.boxes.replaceChildren(view);
  }

  /**
   * @param {FlameNode} node @param {number} whole The bytes of the full
   *     width. @return {HTMLElement}
   */
  branch(node, whole) {
    const row = element('div', {class: 'callees'});
    for (const child of [...node.children.values()].sort((a, b) => b.bytes - a.bytes)) {
      if (child.bytes < THINNEST_FLAME * whole) break;
      const view = row.appendChild(this.branch(child, whole));
      view.classList.toggle('thin', child.bytes < 0.025 * whole);
      view.style.width = `${100 * child.bytes / node.bytes}%`;
    }
    return element('div', {}, this.box(node), row);
  }

  /** @param {FlameNode} node */
  box(node) {
    const describe = () => this.detail.replaceChildren(
        element('strong', {}, node.name),
        `: ${size(node.bytes)}, ${percent(node.bytes, this.total)} `,
        element('span', {class: 'faint'}, node.place));
    const box = button(`${node.name} · ${size(node.bytes)}`, () => {
      this.zoom(node);
      describe();
      let depth = 0;
      for (let caller = node.parent; caller; caller = caller.parent) ++depth;
      this.boxes.querySelectorAll('button')[depth].focus({preventScroll: true});
    });
    box.style.setProperty('--hue', `var(${holderColour(this.pool, node.holder ?? -1)})`);
    box.addEventListener('pointerenter', describe);
    box.addEventListener('focus', describe);
    return box;
  }
}

/** @param {Pool} pool */
function flameSection(pool) {
  if (pool.holdings.by_stack.length === 0) return false;
  const graph = new FlameGraph(pool);
  const moments = momentsOf(pool);
  const buttons = moments.map(([, name], index) => button(name, () => choose(index)));
  /** @param {number} chosen */
  function choose(chosen) {
    buttons.forEach((each, index) => each.setAttribute('aria-pressed', `${index === chosen}`));
    graph.show(moments[chosen][0]);
  }
  choose(0);
  const heading = element(
      'div', {class: 'heading'}, element('h2', {}, 'Call stacks'),
      buttons.length > 1 && element('div', {class: 'buttons'}, ...buttons));
  return element('section', {id: 'flame', class: 'card'}, heading, graph.detail, graph.boxes);
}
