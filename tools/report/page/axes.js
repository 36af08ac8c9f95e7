// Round values for the chart's axes.

/** The least of 1, 2 and 5 times a power of ten that is at least `rough`. @param {number} rough */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find(step => step * power >= rough) ?? 10);
}

/** @param {number} from @param {number} to @param {number} most @return {[number, string][]} */
function timeTicks(from, to, most) {
  const [unit, name] = report.has_times ? timeUnit(to) : [1, ''];
  const step = roundStep(Math.max(to - from, most) / most / unit);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  /** @type {[number, string][]} */
  const ticks = [];
  const first = Math.ceil(from / unit / step);
  for (let tick = 0; tick <= most && (first + tick) * step * unit <= to; ++tick) {
    const value = (first + tick) * step;
    const text = value.toLocaleString('en-US', {maximumFractionDigits: Math.min(decimals, 20)});
    ticks.push([value * unit, value === 0 ? '0' : `${text} ${name}`.trim()]);
  }
  return ticks;
}

/** @param {number} top @return {[number, string][]} */
function sizeTicks(top) {
  /** @type {[number, string][]} */
  const ticks = [];
  for (let bytes = 0; bytes <= top; bytes += 2 ** Math.ceil(Math.log2(top / 6))) {
    ticks.push([bytes, bytes === 0 ? '0' : roundSize(bytes)]);
  }
  return ticks;
}
