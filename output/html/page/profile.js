/* The questions that the page asks of the data. */

class Profile {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.frames = unpackFrames(data);

    this.stacks = new Stacks(data);
  }

  /**
   * @param {?number} tree
   * @returns {Share[]}
   */
  shares(tree) {
    if (tree === null) return [];
    const {unit, shares} = this.data.trees[tree];
    let stack = 0;
    return unpack(shares, next => {
      stack += signed(next());
      return {stack, kind: next(), bytes: next() * unit, blocks: next()};
    });
  }

  /**
   * Which frames, and which stacks, name `text` in a function, file or module, in any case.
   * @param {string} text
   * @returns {Matches}
   */
  search(text) {
    const wanted = text.toLowerCase();
    const frames =
        this.frames.map(frame => `${frame.fullName}\n${placeText(frame)}\n${baseName(frame.module)}`
                                     .toLowerCase()
                                     .includes(wanted));
    return {frames, stacks: this.stacks.containing(frames)};
  }
}

/** @typedef {{frames: boolean[], stacks: Uint8Array}} Matches */

/**
 * What the reader has chosen to see.
 * @typedef {object} View
 * @property {Profile} profile
 * @property {Run} run
 * @property {number} metric
 * @property {number} snapshot
 * @property {Share[]} shares
 * @property {?Matches} matches Null without a search.
 */

/**
 * The numbers of the snapshots that have call stacks for a metric.
 * @param {Run} run
 * @param {number} metric
 */
function detailedSnapshots(run, metric) {
  return run.snapshots.flatMap((snapshot, i) => snapshot.trees[metric] === null ? [] : [i]);
}

/**
 * The number of the metric's peak or, where that has no call stacks, of the largest that has.
 * @param {Run} run
 * @param {number} metric
 */
function peakWithStacks(run, metric) {
  const detailed = detailedSnapshots(run, metric);
  if (detailed.length === 0 || detailed.includes(run.peaks[metric])) return run.peaks[metric];
  return lowest(detailed, i => -run.snapshots[i].bytes[metric]);
}

/**
 * The metrics' numbers, with what people ask about first in front, and the unavailable ones last.
 * @param {Metric[]} metrics
 */
function metricOrder(metrics) {
  const names = ['resident', 'anon', 'heap', 'committed', 'mapped'];
  const ranks =
      metrics.map(({name, unavailable}) => names.indexOf(name) + (unavailable ? names.length : 0));
  return [...metrics.keys()].sort((a, b) => ranks[a] - ranks[b]);
}

/** @param {Array<{bytes: number}>} parts */
function totalBytes(parts) {
  return parts.reduce((sum, part) => sum + part.bytes, 0);
}

/**
 * The first item with the lowest score. There must be an item.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} score
 */
function lowest(items, score) {
  return items.reduce((best, item) => score(item) < score(best) ? item : best);
}
