// `Device.matmul` on a lone node, from strips: A's and then B's, in `work`.
#include <d1_gemm.h>

void kernel(long m, long k, long n, unsigned a_format, unsigned b_format, float* c, long c_stride, void* work) {
  const char* const b = (const char*)work + gemm_tiled_bytes(m, k, a_format);
  const gemm_problem problem = {m, k, n, work, b, c, 0, 0, c_stride, a_format, b_format, false};
  gemm_tiled(&problem);
}
