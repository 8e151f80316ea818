// Comes before each of musl's sources, and stands in for its threads, which Linux would set up.
#ifndef __ASSEMBLER__
#define _PTHREAD_IMPL_H

// All that those sources want of a thread is its locale, which is always "C".
#define __pthread_self() (&(struct { locale_t locale; }){C_LOCALE})
#define ___errno_location __errno_location
#endif
