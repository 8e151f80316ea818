// A workload of `dojix bench scalar`.
// Floating point, in software: a linear system and an integral in double, and statistics in float.
#include "random.h"

enum { N = 7, STEPS = 40, SAMPLES = 80 };

static double magnitude(double x) { return x < 0 ? -x : x; }

// Gaussian elimination with partial pivoting. The last column is the right-hand side.
static void solve(double m[N][N + 1], double x[N]) {
  for (int column = 0; column < N; column++) {
    int pivot = column;
    for (int row = column + 1; row < N; row++)
      if (magnitude(m[row][column]) > magnitude(m[pivot][column])) pivot = row;
    for (int k = column; k <= N; k++) {
      double kept = m[column][k];
      m[column][k] = m[pivot][k];
      m[pivot][k] = kept;
    }
    for (int row = column + 1; row < N; row++) {
      double factor = m[row][column] / m[column][column];
      for (int k = column; k <= N; k++) m[row][k] -= factor * m[column][k];
    }
  }
  for (int row = N - 1; row >= 0; row--) {
    double rest = m[row][N];
    for (int k = row + 1; k < N; k++) rest -= m[row][k] * x[k];
    x[row] = rest / m[row][row];
  }
}

// Simpson's rule for 4 / (1 + x^2) from 0 to `end`.
static double integrate(double end) {
  double sum = 0, step = end / STEPS;
  for (int n = 0; n <= STEPS; n++) {
    double x = n * step;
    sum += (n == 0 || n == STEPS ? 1 : n % 2 ? 4 : 2) * 4 / (1 + x * x);
  }
  return sum * step / 3;
}

static float square_root(float x) {
  float root = x;
  for (int n = 0; n < 12; n++) root = (root + x / root) / 2;
  return root;
}

int main(void) {
  Random random = random_for_thread();
  double system[N][N + 1], x[N];
  for (int row = 0; row < N; row++)
    for (int k = 0; k <= N; k++) system[row][k] = (int)(next_random(&random) % 2001 - 1000) * 0.01;
  solve(system, x);

  float mean = 0, squares = 0;
  for (int n = 1; n <= SAMPLES; n++) {
    float sample = (next_random(&random) % 1000) * 0.1f, change = sample - mean;
    mean += change / n;
    squares += change * (sample - mean);
  }
  printf("%d: x0 %.15e, integral %.14f, mean %g, deviation %.5f\n", thread_id(), x[0], integrate(1 + thread_id()),
         mean, square_root(squares / SAMPLES));
  return 0;
}
