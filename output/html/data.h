/* A profile in the form that the page reads: the type Data in page/data.js. */
#pragma once

#include "profile/query/selection.h"

#include <jansson.h>

json_t *html_data(const Selection *selection);
