// A workload of `dojix bench scalar`.
// Integer matrices: a product, a transpose, a blur and all shortest paths.
#include "random.h"

enum { N = 18 };
typedef int Matrix[N][N];

static void fill(Matrix m, Random* random) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) m[i][j] = next_random(random) % 100 + 1;
}

static void multiply(Matrix product, Matrix a, Matrix b) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      int sum = 0;
      for (int k = 0; k < N; k++) sum += a[i][k] * b[k][j];
      product[i][j] = sum;
    }
}

static void transpose(Matrix m) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < i; j++) {
      int kept = m[i][j];
      m[i][j] = m[j][i];
      m[j][i] = kept;
    }
}

static void blur(Matrix out, Matrix in) {
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      out[i][j] = (4 * in[i][j] + in[i - 1][j] + in[i + 1][j] + in[i][j - 1] + in[i][j + 1]) / 8;
}

static void shortest_paths(Matrix distance) {
  for (int k = 0; k < N; k++)
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++)
        if (distance[i][k] + distance[k][j] < distance[i][j]) distance[i][j] = distance[i][k] + distance[k][j];
}

static uint32_t hash(Matrix m) {
  uint32_t result = 0;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) result = mix(result, m[i][j]);
  return result;
}

int main(void) {
  Random random = random_for_thread();
  Matrix a, b, c;
  fill(a, &random);
  fill(b, &random);
  multiply(c, a, b);
  transpose(c);
  blur(b, c);
  shortest_paths(a);
  printf("%d: product %08x, blurred %08x, paths %08x\n", thread_id(), hash(c), hash(b), hash(a));
  return 0;
}
