// `Device.matmul` on a mesh, or from row-major operands. `a` and `b` are null if they are in strips in `work`.
#include <d1_gemm.h>

void kernel(long m, long k, long n, unsigned a_format, unsigned b_format, float* c, long c_stride, void* work,
            long depth, const void* a, long a_stride, const void* b, long b_stride) {
  const gemm_problem problem = {m, k, n, a, b, c, a_stride, b_stride, c_stride, a_format, b_format, false};
  gemm_mesh(&problem, work, depth, 0);
}
