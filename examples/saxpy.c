// A kernel for examples/saxpy.py: y += a * x.
#include <d1.h>

enum { A, X, Y };  // Vector registers.

void kernel(const float* x, float* y, long count, float a) {
  vsplatf(A, a);
  for (long n = 0; n < count; n += 16) {
    vlength(count - n);
    vload_32_m(X, x + n, 0);
    vload_32_m(Y, y + n, 0);
    vfmadd(Y, A, X);
    vstore_32_m(Y, y + n, 0);
  }
}
