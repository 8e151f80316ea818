// The library's all-reduce, as a kernel of its own.
#include <d1.h>

void kernel(float* x, long count) { mesh_all_reduce(x, count); }
