// A call stack, opened at the user's own frame.

/** Gives "grow (cache.cpp:42)". @param {Frame} frame */
function shortFrame([name, place]) {
  const file = place.slice(place.lastIndexOf('/') + 1);
  return name && file ? `${name} (${file})` : name || file;
}

/**
 * The user's own frame and its callers, without those of frameworks.
 * @param {Pool} pool @param {number} stack
 */
function usersFrames(pool, stack) {
  const {frames, own} = pool.stacks[stack] ?? {frames: [], own: 0};
  return frames.slice(own).map(at => pool.frames[at]).filter((frame, at) => at === 0 || !frame[2]);
}

/** @param {Frame} frame @param {string} kind */
function frameLine([name, place], kind) {
  return element('li', {class: kind}, name, ' ', element('span', {class: 'place'}, place));
}

/**
 * Each run of frameworks' frames takes one line until it is opened. @param {Pool}
 * pool @param {number} stack
 */
function frameList(pool, stack) {
  const {frames, own} = pool.stacks[stack];
  const list = element('ol', {class: 'frames'});
  const isFolded = (/** @type {number} */ at) => at !== own && pool.frames[frames[at]]?.[2];
  for (let at = 0; at < frames.length;) {
    if (!isFolded(at)) {
      list.append(frameLine(pool.frames[frames[at]], at++ === own ? 'own' : ''));
      continue;
    }
    const run = [];
    while (isFolded(at)) run.push(frameLine(pool.frames[frames[at++]], ''));
    const summary = element('summary', {}, count(run.length, 'library frame'));
    list.append(element('li', {}, element('details', {}, summary, element('ol', {}, ...run))));
  }
  return list;
}

/**
 * @param {Pool} pool @param {number} stack @param {string} prefix
 * @param {string} above The name in the line above, which need not be repeated.
 */
function stackDetails(pool, stack, prefix, above) {
  if (!pool.stacks[stack]) return false;
  const names = usersFrames(pool, stack).map(shortFrame);
  const isNamedAbove = names[0] === above;
  const [first, ...callers] = names.slice(isNamedAbove ? 1 : 0);
  const text = !first ? 'in this stack' : `${isNamedAbove ? 'called from' : 'from'} ${first}`;
  const more =
      element('span', {class: 'callers'}, callers.slice(0, 3).map(name => ` ← ${name}`).join(''));
  return element(
      'details', {class: 'stack'}, element('summary', {}, prefix + text, more),
      frameList(pool, stack));
}
