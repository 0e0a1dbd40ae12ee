/* Figures and names as text. Sizes and durations read as they do in base/units.c. */

/** @param {number} bytes */
function sizeText(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let value = bytes;
  let unit = 0;
  for (; value >= 1023.5; unit++) value /= 1024;
  let decimals = unit > 0 && value < 9.95 ? 1 : 0;
  if (unit >= 2 && value < 99.95) decimals = unit > 2 && value < 9.995 ? 2 : 1;
  // As printf does, and toFixed does not, ties go to the even digit.
  const scaled = value * 10 ** decimals;
  const rounded = scaled % 2 === 0.5 ? Math.floor(scaled) : Math.round(scaled);
  return `${(rounded / 10 ** decimals).toFixed(decimals)} ${units[unit]}`;
}

/**
 * A size in a metric that may have been sampled.
 * @param {Metric} metric
 * @param {number} bytes
 */
function amountText(metric, bytes) {
  return (metric.estimated ? '≈ ' : '') + sizeText(bytes);
}

/** @param {number} us */
function durationText(us) {
  const ms = us / 1e3;
  const seconds = Math.floor(us / 1e6);
  const minutes = Math.floor(seconds / 60);
  if (ms < 999.5) return `${ms.toFixed(ms > 0 && ms < 9.95 ? 1 : 0)} ms`;
  if (seconds < 120) return `${(ms / 1e3).toFixed(1)} s`;
  if (seconds < 7200) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} count */
function countText(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/**
 * @param {Data['timeUnit']} unit
 * @param {number} time
 */
function timeText(unit, time) {
  if (unit === 'ms') return durationText(time);
  if (unit === 'B') return `${sizeText(time)} turned over`;
  const power = Math.min(Math.floor((String(time).length - 1) / 3), 4);
  return `${Number((time / 1000 ** power).toPrecision(3))}${
          ['', 'k', 'M', 'G', 'T'][power]} instr.`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function percentText(part, whole) {
  const percent = whole > 0 ? 100 * part / whole : 0;
  return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

/**
 * "sds.c:115", or the module's name where the source is unknown.
 * @param {Frame} frame
 */
function placeText(frame) {
  if (!frame.file) return baseName(frame.module);
  return baseName(frame.file) + (frame.line ? `:${frame.line}` : '');
}

/**
 * "4.8 s (peak)", "6.1 s (“loaded”, last)".
 * @param {View} view
 * @param {number} number
 */
function momentText({profile, run, metric}, number) {
  const snapshot = run.snapshots[number];
  const roles = [
    snapshot.label !== null && `“${snapshot.label}”`,
    number === run.peaks[metric] && 'peak',
    snapshot.isExit && 'end',
  ].filter(Boolean);
  const time = timeText(profile.data.timeUnit, snapshot.time);
  return roles.length > 0 ? `${time} (${roles.join(', ')})` : time;
}
