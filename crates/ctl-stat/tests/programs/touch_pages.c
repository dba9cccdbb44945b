/* The oracle, for the Rust program. */
#include "touch.h"

void touch_pages(long pages) { touch(pages); }
