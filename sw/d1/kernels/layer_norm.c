// Layer norm along each row, in place.
// A mean that is large beside the spread does not fit one float. So it is kept as two: a centre, which the elements
// lose exactly or nearly so, and the mean of what is left.
#include "rows.h"

enum {
  X = 0,
  CENTRE = STRANDS,
  REST = 2 * STRANDS,
  SCALE = 3 * STRANDS,
  ONE_OVER_COLUMNS = 4 * STRANDS,
  EPSILON,
  ZERO,
  SCRATCH,
  GAIN = SCRATCH,
  BIAS = GAIN + STRANDS,
};

D1_INLINE void load_centred(strands s, long at, bool ragged) {
  LOAD(s, X);
  EACH(vfsub(X + i, X + i, CENTRE + i));
}

// Summing the differences from the first element makes a constant row's centre exact.
D1_INLINE void find_centre(strands s) {
  EACH(vbroadcast_32(CENTRE + i, s.row[i], 0); vmove_32(REST + i, ZERO));
  ALONG(s, load_centred(s, at, ragged); INSIDE(s, vfadd, REST + i, REST + i, X + i));
  SUM(s, REST);
  EACH(vfmadd(CENTRE + i, REST + i, ONE_OVER_COLUMNS));
}

D1_INLINE void find_moments(strands s) {
  EACH(vmove_32(REST + i, ZERO); vmove_32(SCALE + i, ZERO));
  ALONG(s, {
    load_centred(s, at, ragged);
    INSIDE(s, vfadd, REST + i, REST + i, X + i);
    INSIDE(s, vfmadd, SCALE + i, X + i, X + i);
  });
  SUM(s, REST);
  SUM(s, SCALE);
  EACH(vfmul(REST + i, REST + i, ONE_OVER_COLUMNS));
  EACH(vfhorner(SCALE + i, ONE_OVER_COLUMNS, EPSILON));
  EACH(vfnmadd(SCALE + i, REST + i, REST + i));
  // Squares that overflowed would scale the row to zero. This makes it NaN.
  EACH(vfmadd(SCALE + i, SCALE + i, ZERO));
  vrsqrt(SCALE, STRANDS, SCRATCH);
}

D1_INLINE void normalise(strands s, const float* gain, const float* bias) {
  ALONG(s, {
    load_centred(s, at, ragged);
    INSIDE(s, vload_32, GAIN + i, gain + COLUMN(s), 0);
    EACH(vfsub(X + i, X + i, REST + i));
    INSIDE(s, vload_32, BIAS + i, bias + COLUMN(s), 0);
    EACH(vfmul(X + i, X + i, SCALE + i));
    EACH(vfhorner(X + i, GAIN + i, BIAS + i));
    STORE(s, X);
  });
}

void kernel(float* x, const long* own_rows, long columns, const float* gain, const float* bias, float one_over_columns,
            float epsilon) {
  const long rows = *own_rows;
  vsplatf(ONE_OVER_COLUMNS, one_over_columns);
  vsplatf(EPSILON, epsilon);
  vsplatf(ZERO, 0);
  FOR_GROUPS(s, x, rows, columns, find_centre(s); find_moments(s); normalise(s, gain, bias));
}
