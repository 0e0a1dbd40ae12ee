/* What each table lists. */

/**
 * What a click in a table can do.
 * @typedef {object} Actions
 * @property {(frame: number) => void} showCallers
 * @property {(run: number) => void} selectRun
 */

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => ?number} value Null where there is no figure.
 * @param {(value: number) => Content} text
 * @returns {Column<Row>}
 */
function numberColumn(title, value, text) {
  return {
    title,
    style: 'number',
    value: row => {
      const number = value(row);
      return number === null ? -1 : number;
    },
    show: row => {
      const number = value(row);
      return number === null ? '–' : text(number);
    },
  };
}

/**
 * @param {number} part
 * @param {number} whole
 */
function meter(part, whole) {
  const bar = html('span', {class: 'meter', '--fill': `${whole > 0 ? 100 * part / whole : 0}%`});
  return html('span', {}, percentText(part, whole), bar);
}

/**
 * The columns of a table whose rows divide up the selected snapshot.
 * @param {View} view
 * @returns {Column<{bytes: number, blocks: number}>[]}
 */
function heldColumns({profile, metric, shares}) {
  const total = totalBytes(shares);
  /** @type {Column<{bytes: number, blocks: number}>[]} */
  const columns = [
    numberColumn('Held', row => row.bytes,
                 bytes => amountText(profile.data.metrics[metric], bytes)),
    {
      title: 'Share',
      style: 'number',
      value: row => row.bytes,
      show: row => meter(row.bytes, total)
    },
  ];
  if (shares.some(share => share.blocks > 0))
    columns.push(numberColumn('Blocks', row => row.blocks, countText));
  return columns;
}

/**
 * @typedef {{id: number, frame: Frame, bytes: number, blocks: number, calls: number,
 *     acquired: number, released: number}} Site
 */

/**
 * Adds up shares and flows by their innermost frame.
 * @param {View} view
 * @param {Flow[]} flows
 */
function sitesOf({profile, shares, matches}, flows) {
  /** @type {Map<number, Site>} */
  const sites = new Map();
  /** @param {number} stack */
  const siteOf = stack => {
    const id = profile.frames[profile.stacks.frame(stack, 0)].lineId;
    const site = sites.get(id) ||
        {id, frame: profile.frames[id], bytes: 0, blocks: 0, calls: 0, acquired: 0, released: 0};
    sites.set(id, site);
    return site;
  };
  /** @param {{stack: number}} row */
  const isWanted = row => !matches || matches.stacks[row.stack];
  for (const share of shares.filter(isWanted)) {
    const site = siteOf(share.stack);
    site.bytes += share.bytes;
    site.blocks += share.blocks;
  }
  for (const flow of flows.filter(isWanted)) {
    const site = siteOf(flow.stack);
    site.calls += flow.calls;
    site.acquired += flow.acquired;
    site.released += flow.released;
  }
  return [...sites.values()].filter(site => site.bytes + site.calls + site.released > 0);
}

/**
 * @param {View} view
 * @param {Actions} actions
 * @returns {Listing<Site>}
 */
function sitesListing(view, actions) {
  const flows = unpackFlows(view.run.activity[view.metric]);
  const metric = view.profile.data.metrics[view.metric];
  /** @param {number} bytes */
  const amount = bytes => amountText(metric, bytes);
  /** @type {Column<Site>[]} */
  const columns = [
    {
      title: 'Function',
      style: 'wide code',
      value: site => site.frame.fullName,
      show: ({id, frame, bytes}) =>
          bytes > 0 ? button(frame.name, () => actions.showCallers(id)) : frame.name,
    },
    {title: 'Place', style: 'wide muted', value: site => placeText(site.frame)},
    ...heldColumns(view),
  ];
  let caption = 'The code that asked for the memory';
  caption += view.matches ? ', in the stacks that match the search.' : '.';
  if (flows.length > 0) {
    caption += ` ${metric.callsRemark}`;
    columns.push(numberColumn('Calls', site => site.calls, countText),
                 numberColumn('Acquired', site => site.acquired, amount),
                 numberColumn('Released', site => site.released, amount));
  }
  return {caption, columns, rows: sitesOf(view, flows), sortBy: 'Held'};
}

/**
 * @param {View} view
 * @returns {Listing<{kind: string, name: string, bytes: number, blocks: number}>}
 */
function kindsListing(view) {
  const kinds = view.profile.data.kinds.map(kind => ({...kind, bytes: 0, blocks: 0}));
  for (const share of view.shares) {
    kinds[share.kind].bytes += share.bytes;
    kinds[share.kind].blocks += share.blocks;
  }
  const known = kinds.length > 1;
  return {
    caption: known ? 'What the memory is, at the selected moment.' :
                     'This profile does not say what kind its memory is.',
    columns: [
      {title: 'Kind', value: row => row.kind},
      {title: 'Name', style: 'wide code', value: row => row.name},
      ...heldColumns(view),
    ],
    rows: kinds.filter(kind => known && kind.bytes > 0),
    sortBy: 'Held',
  };
}

/**
 * @param {View} view
 * @param {Actions} actions
 * @returns {Listing<Process>}
 */
function processesListing({profile: {data}, metric}, actions) {
  /** @type {Column<Process>} */
  const runs = numberColumn('Runs', row => row.count, countText);
  /** @type {Column<Process>[]} */
  const peaks = metricOrder(data.metrics)
                    .filter(i => !data.metrics[i].unavailable)
                    .map(i => numberColumn(data.metrics[i].name, row => row.peak[i],
                                           bytes => amountText(data.metrics[i], bytes)));
  return {
    caption: 'Each process’s own peaks. They come at different times, so they do not add up.',
    columns: [
      {
        title: 'Command',
        style: 'wide code',
        value: row => row.command,
        show: ({command, run}) =>
            run === null ? command : button(command, () => actions.selectRun(run)),
      },
      numberColumn('PID', row => row.pid || null, String),
      numberColumn('Parent', row => row.parent || null, String),
      ...data.processes.some(row => row.count > 1) ? [runs] : [],
      ...peaks,
      numberColumn('Time', row => row.durationUs || null, durationText),
      {title: 'Ending', value: row => row.ending},
    ],
    rows: data.processes,
    sortBy: data.metrics[metric].name,
  };
}

/**
 * @param {View} view
 * @returns {Listing<ThreadGroup>}
 */
function threadsListing({run: {threads}}) {
  /** @param {ThreadGroup} row */
  const usedText = ({stack_used: used, stack_used_is_bound: isBound}) =>
      used === null ? '–' : (isBound ? '≤ ' : '') + sizeText(used);
  return {
    caption: threads.length > 0 ?
        'Stacks by start function. The suggested size is twice the most that this run used.' :
        'Record with --stacks to see every thread’s stack use.',
    columns: [
      {title: 'Start function', style: 'wide code', value: row => row.start},
      numberColumn('Threads', row => row.count, countText),
      numberColumn('Stack', row => row.stack_size, sizeText),
      {title: 'Most used', style: 'number', value: row => row.stack_used || 0, show: usedText},
      numberColumn('Share', row => row.percent, percent => meter(percent, 100)),
      numberColumn('Suggested', row => row.suggested_size, sizeText),
      {
        title: 'Details',
        style: 'lines',
        value: row => row.details.join('\n'),
        show: row =>
            html('span', {class: row.overflowed || row.near_overflow ? 'warning' : 'muted'},
                 row.details.join('\n')),
      },
    ],
    rows: threads,
    sortBy: 'Most used',
  };
}

/** @type {Record<string, (view: View, actions: Actions) => Listing<any>>} */
const LISTINGS = {
  Sites: sitesListing,
  Kinds: kindsListing,
  Processes: processesListing,
  Threads: threadsListing,
};
