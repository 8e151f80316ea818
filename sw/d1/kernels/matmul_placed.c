// `System.matmul`. A list sends this node's pieces of the strips, while the thread computes its block of C in
// L-shaped shells as their strips arrive.
#include <d1_gemm.h>

typedef struct {
  long rows, columns;
  const d1_descriptor* sends;
  struct {
    long end, pieces;
  } shells[];
} orders;

void kernel(const orders* own, long k, void* a, void* b, unsigned a_format, unsigned b_format, float* c, long c_stride) {
  dma_list(own->sends);
  const gemm_problem block = {own->rows, k, own->columns, a, b, c, 0, 0, c_stride, a_format, b_format};
  for (long shell = 0, done = 0; done < block.m || done < block.n; done = own->shells[shell++].end) {
    semaphore_wait(shell, own->shells[shell].pieces);
    gemm_tiled_shell(&block, done, own->shells[shell].end);
  }
}
