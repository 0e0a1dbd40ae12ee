/* Takes the periodic snapshots, each only if its resident figures are within the stated accuracy.
 *
 * Where they are in doubt a census settles that. If there is no time for one, the snapshot waits.
 */
#pragma once

#include "tracer/model/address_space.h"

/* Those that are due for the tree and for `tracee`. Right after a release's entry it takes none, as
 * the pages have yet to go. */
void snapshots_on_stop(Model *model, Tracee *tracee);
/* Those that are due for the tree and for every process. A timeline that has gone too long without
 * a resident tree gets one, budget or not. */
void snapshots_on_tick(Model *model);
