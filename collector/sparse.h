/* sparse.h: marks zeroed tables of which most processes touch little or nothing.
 *
 * layout.ld puts them last, so that all small variables share a page or two. Each page that is
 * touched costs every new process a fault, and every tick a miss in the TLB. */
#pragma once

#ifdef __SANITIZE_ADDRESS__
#define SPARSE /* GCC does not guard a variable in a named section. */
#else
#define SPARSE __attribute__((section(".bss.sparse")))
#endif
