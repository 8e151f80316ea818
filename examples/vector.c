// The dot product of two arrays, 16 FP32 values at a time: dojix run examples/vector.c
#include <d1.h>

enum { COUNT = 100 };
enum { SUM, X, Y };  // Vector registers.

static float dot(const float* x, const float* y, long count) {
  vsplatf(SUM, 0.0f);
  for (long n = 0; n < count; n += 16) {
    vlength(count - n);  // A masked load gives zeros beyond the end.
    vload_32_m(X, x + n, 0);
    vload_32_m(Y, y + n, 0);
    vfmadd(SUM, X, Y);
  }
  vfredsum(SUM, SUM);
  return d1_bits_float(vread(SUM, 0));
}

int main(void) {
  float x[COUNT], y[COUNT];
  for (int n = 0; n < COUNT; n++) x[n] = n, y[n] = 0.5f;
  printf("%g\n", dot(x, y, COUNT));
  return 0;
}
