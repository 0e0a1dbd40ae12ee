/* The report's data, as output/html/data.c writes it.
 *
 * The page's scripts are joined into one and share a scope, in the order of meson.build. */

/**
 * @typedef {string} Packed Base64 of unsigned LEB128 numbers. A row gives its stack as twice the
 *     step from that of the row before, plus one if backward.
 *
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} meaning
 * @property {string} attribution
 * @property {?string} unavailable The reason.
 * @property {boolean} estimated
 * @property {string[]} caveats
 * @property {string} callsRemark
 *
 * @typedef {object} Snapshot Its arrays are indexed by metric.
 * @property {number} time
 * @property {number[]} bytes
 * @property {Array<?number>} trees Indexes into Data.trees.
 * @property {?string} label
 * @property {boolean} isExit
 * @property {number} heapBlocks
 * @property {number} heapExtraBytes
 * @property {number} stackBytes
 * @property {number} swapBytes
 * @property {number} hugetlbBytes
 *
 * @typedef {object} Run The history of the whole process tree, or of one process.
 * @property {Snapshot[]} snapshots
 * @property {ThreadGroup[]} threads
 * @property {number[]} peaks By metric: the snapshot's number.
 * @property {Array<?Packed>} activity By metric: rows of stack, calls, acquired, released.
 *
 * @typedef {object} Process
 * @property {number} pid
 * @property {number} parent
 * @property {string} name
 * @property {string} command
 * @property {string} ending
 * @property {number} durationUs
 * @property {number} count
 * @property {number[]} peak
 * @property {?number} run An index into Data.runs.
 *
 * @typedef {object} ThreadGroup A row of `report --view threads --format json`.
 * @property {string} start
 * @property {number} count
 * @property {?number} stack_size
 * @property {?number} stack_used
 * @property {boolean} stack_used_is_bound
 * @property {?number} percent
 * @property {?number} suggested_size
 * @property {boolean} near_overflow
 * @property {boolean} overflowed
 * @property {string[]} details
 *
 * @typedef {object} Data
 * @property {string} command
 * @property {string[]} facts
 * @property {string[]} recording
 * @property {'ms'|'B'|'i'} timeUnit With 'ms', times are in microseconds.
 * @property {Metric[]} metrics
 * @property {string[]} texts
 * @property {Packed} frames Rows of full name, name, file and module (all texts), line, inlined.
 * @property {Packed} calls A tree, numbered from 1: rows of how far back the caller is, and frame.
 * @property {Packed} stacks For each, its innermost call.
 * @property {Array<{kind: string, name: string}>} kinds
 * @property {Array<{unit: number, shares: Packed}>} trees Rows of stack, kind, units, blocks.
 * @property {Run[]} runs The whole tree's comes first.
 * @property {Process[]} processes
 * @property {{run: number, metric: number, snapshot: number}} opening
 *
 * @typedef {object} Frame
 * @property {number} functionId The number of the first frame in the same function.
 * @property {number} lineId The number of the first frame on the same line of it.
 * @property {string} fullName
 * @property {string} name Without parameters and template arguments.
 * @property {string} file
 * @property {string} module
 * @property {string} origin What colours it: the module or, as Massif gives only one, the file.
 * @property {number} line
 * @property {boolean} inlined
 *
 * @typedef {{stack: number, kind: number, bytes: number, blocks: number}} Share
 * @typedef {{stack: number, calls: number, acquired: number, released: number}} Flow
 */
