// Softmax along each row, in place. Taking the row's greatest element off first keeps every exponential in range.
#include <math.h>

#include "rows.h"

enum { X = 0, GREATEST = STRANDS, TOTAL = 2 * STRANDS, SCRATCH = 3 * STRANDS };

D1_INLINE void find_greatest(strands s) {
  EACH(vsplatf(GREATEST + i, -INFINITY));
  ALONG(s, LOAD(s, X); INSIDE(s, vfmax, GREATEST + i, GREATEST + i, X + i));
  REDUCE(s, GREATEST, vfmax, vfredmax);
}

D1_INLINE void exponentiate(strands s) {
  EACH(vsplatf(TOTAL + i, 0));
  ALONG(s, {
    LOAD(s, X);
    EACH(vfsub(X + i, X + i, GREATEST + i));
    vexp_nonpositive(X, STRANDS, SCRATCH);
    INSIDE(s, vfadd, TOTAL + i, TOTAL + i, X + i);
    STORE(s, X);
  });
  SUM(s, TOTAL);
}

D1_INLINE void normalise(strands s) {
  vreciprocal(TOTAL, STRANDS, SCRATCH);
  ALONG(s, LOAD(s, X); EACH(vfmul(X + i, X + i, TOTAL + i)); STORE(s, X));
}

void kernel(float* x, const long* own_rows, long columns) {
  const long rows = *own_rows;
  FOR_GROUPS(s, x, rows, columns, find_greatest(s); exponentiate(s); normalise(s));
}
