/* Gathers all that the kernel says about an address space's resident pages. */
#pragma once

#include "tracer/model/address_space.h"

/* `related`: it may share anonymous pages by fork. NULL when the process is gone. */
Scan *page_scan(AddressSpace *space, bool related);
