// Trains a multilayer perceptron, for `d1.Trainer`. Every operand of a product is narrow, with a bias of its own,
// and the weights, gradients and velocities are FP32. Every width, and the batch, is whole tiles.
#include <d1_gemm.h>

enum { LANES = 16, WIDTH = 8, SPAN = WIDTH * LANES, LINE = 64, NARROW = 13, FP32_BIAS = 127, MOST_BIAS = 63 };
enum { X = 0, Y = WIDTH, Z = 2 * WIDTH, FIRST = 3 * WIDTH, SECOND };  // Registers.

#define EACH(...) D1_EACH(i, WIDTH, __VA_ARGS__)

typedef struct {
  long inputs, outputs, offset;  // `offset` is that of its first weight.
  char *narrow_inputs, *narrow_weights;
  long input_format, weight_format;
} layer;

// The host fills this in, but for the layers' formats and the first one's inputs.
typedef struct {
  long clipped;  // Values that no bias could hold. The host takes the count after each call.
  long type, top_exponent, greatest_bits, batch, parameters, layer_count;
  float *weights, *gradients, *velocities, *sums;
  char *narrow_errors, *a_strips, *b_strips;
  layer layers[];
} network;

// NaN and Inf count too. Only a network that has diverged gets here.
static __attribute__((cold)) void count_clipped(network* net, const float* values, long count) {
  for (long n = 0; n < count; n++) net->clipped += (d1_float_bits(values[n]) & INT32_MAX) > net->greatest_bits;
}

// The bias that puts the greatest magnitude in the last binade but one.
static long choose_bias(network* net, const float* values, long count) {
  if (net->type == D1_BFLOAT16) return 0;
  EACH(vsplat_32(Y + i, 0));
  for (const float* at = values; at < values + count; at += SPAN) {
    EACH(vload_32(X + i, at, i));
    EACH(vslli_32(X + i, X + i, 1));
    EACH(vmaxu_32(Y + i, Y + i, X + i));
  }
  D1_EACH(i, 4, vmaxu_32(Y + i, Y + i, Y + 4 + i));
  D1_EACH(i, 2, vmaxu_32(Y + i, Y + i, Y + 2 + i));
  vmaxu_32(Y, Y, Y + 1);
  vsrli_32(Y, Y, 24);
  vutof_32(Y, Y);
  vfredmax(Y, Y);
  vftou_32(Y, Y);
  const long bias = net->top_exponent - 1 - ((long)(uint32_t)vread(Y, 0) - FP32_BIAS);
  if (bias < 0) count_clipped(net, values, count);
  return bias < 0 ? 0 : bias > MOST_BIAS ? MOST_BIAS : bias;
}

// Returns their format.
static unsigned narrow(network* net, char* codes, const float* values, long count, int rounding) {
  const long bias = choose_bias(net, values, count), step = LANES * gemm_element_bytes(net->type);
  vformat(NARROW, d1_format(net->type, bias, rounding));
  for (const float* const end = values + count; values < end; values += SPAN) {
    EACH(vload_32(X + i, values, i));
    EACH(vstoref(X + i, codes, 0, NARROW); codes += step);
  }
  return d1_format(net->type, bias, D1_NEAREST);
}

// Strips of B are those of its transpose as A, once each step's 4 × 16 is transposed, and the other way round.
// `columns` is a step's now. Wide codes are taken apart into two planes of bytes, which move alike.
static void transpose_steps(char* strips, long count, long size, int columns) {
  viota_8(FIRST);
  vsplat_8(SECOND, columns);
  vmul_8(SECOND, FIRST, SECOND);
  columns == LANES ? vsrli_8(FIRST, FIRST, 2) : vsrli_8(FIRST, FIRST, 4);
  vadd_8(FIRST, FIRST, SECOND);
  for (const char* const end = strips + count * size; strips < end; strips += 4 * LINE) {
    D1_EACH(i, 4, vload_8(X + i, strips, i));
    if (size == 1) {
      D1_EACH(i, 4, vshuffle_8(X + i, X + i, FIRST));
    } else {
      D1_EACH(i, 2, vevens_8(Y + 2 * i, X + 2 * i, X + 2 * i + 1); vodds_8(Y + 2 * i + 1, X + 2 * i, X + 2 * i + 1));
      D1_EACH(i, 4, vshuffle_8(Y + i, Y + i, FIRST));
      D1_EACH(i, 2, vziplo_8(X + 2 * i, Y + 2 * i, Y + 2 * i + 1); vziphi_8(X + 2 * i + 1, Y + 2 * i, Y + 2 * i + 1));
    }
    D1_EACH(i, 4, vstore_8(X + i, strips, i));
  }
}

typedef struct {
  const char* codes;
  unsigned format;
  bool transposed;
} operand;

static void multiply(const network* net, float* c, operand a, operand b, long m, long k, long n) {
  const long size = gemm_element_bytes(net->type);
  if (a.transposed) {
    gemm_tile_b(net->a_strips, a.codes, m * size, k, m, a.format);
    transpose_steps(net->a_strips, m * k, size, LANES);
  } else {
    gemm_tile_a(net->a_strips, a.codes, k * size, m, k, a.format);
  }
  if (b.transposed) {
    gemm_tile_a(net->b_strips, b.codes, k * size, n, k, b.format);
    transpose_steps(net->b_strips, k * n, size, GEMM_STEP);
  } else {
    gemm_tile_b(net->b_strips, b.codes, n * size, k, n, b.format);
  }
  gemm_tiled(&(gemm_problem){m, k, n, net->a_strips, net->b_strips, c, 0, 0, n * sizeof *c, a.format, b.format});
}

static void rectify(float* values, long count) {
  vsplatf(FIRST, 0.0f);
  for (const float* const end = values + count; values < end; values += SPAN) {
    EACH(vload_32(X + i, values, i));
    EACH(vfmax(X + i, X + i, FIRST));
    EACH(vstore_32(X + i, values, i));
  }
}

static void forward(network* net, float* outputs, int rounding) {
  for (layer *l = net->layers, *const last = l + net->layer_count - 1;; l++) {
    l->weight_format = narrow(net, l->narrow_weights, net->weights + l->offset, l->inputs * l->outputs, rounding);
    multiply(net, l == last ? outputs : net->sums, (operand){l->narrow_inputs, l->input_format},
             (operand){l->narrow_weights, l->weight_format}, net->batch, l->inputs, l->outputs);
    if (l == last) return;
    rectify(net->sums, net->batch * l->outputs);
    l[1].input_format = narrow(net, l[1].narrow_inputs, net->sums, net->batch * l->outputs, rounding);
  }
}

// Turns outputs into errors, and stores the sum of their squares.
static void compare(float* values, const float* targets, long count, float* loss) {
  EACH(vsplatf(Z + i, 0.0f));
  for (const float* const end = values + count; values < end; values += SPAN, targets += SPAN) {
    EACH(vload_32(X + i, values, i); vload_32(Y + i, targets, i));
    EACH(vfsub(X + i, X + i, Y + i));
    EACH(vfmadd(Z + i, X + i, X + i); vstore_32(X + i, values, i));
  }
  D1_EACH(i, 7, vfadd(Z, Z, Z + 1 + i));
  vfredsum(Z, Z);
  vlength(1);
  vstore_32_m(Z, loss, 0);
}

// A unit that was off passes no error back.
static void gate(float* errors, const layer* l, long count) {
  const char* codes = l->narrow_inputs;
  const long step = LANES * gemm_element_bytes(l->input_format);
  vformat(NARROW, l->input_format);
  vsplatf(FIRST, 0.0f);
  for (const float* const end = errors + count; errors < end; errors += SPAN) {
    EACH(vloadf(Y + i, codes, 0, NARROW); codes += step; vload_32(X + i, errors, i));
    EACH(vflt(Y + i, FIRST, Y + i));
    EACH(vand_32(X + i, X + i, Y + i));
    EACH(vstore_32(X + i, errors, i));
  }
}

static void backward(network* net, int rounding) {
  for (const layer* l = net->layers + net->layer_count - 1;; l--) {
    const unsigned format = narrow(net, net->narrow_errors, net->sums, net->batch * l->outputs, rounding);
    const operand errors = {net->narrow_errors, format};
    multiply(net, net->gradients + l->offset, (operand){l->narrow_inputs, l->input_format, true}, errors, l->inputs,
             net->batch, l->outputs);
    if (l == net->layers) return;
    multiply(net, net->sums, errors, (operand){l->narrow_weights, l->weight_format, true}, net->batch, l->outputs,
             l->inputs);
    gate(net->sums, l, net->batch * l->inputs);
  }
}

static void update(const network* net, float momentum, float step) {
  vsplatf(FIRST, momentum);
  vsplatf(SECOND, step);
  for (long at = 0; at < net->parameters; at += SPAN) {
    float *const velocities = net->velocities + at, *const weights = net->weights + at;
    const float* const gradients = net->gradients + at;
    EACH(vload_32(X + i, velocities, i); vload_32(Y + i, gradients, i));
    EACH(vfhorner(X + i, FIRST, Y + i); vload_32(Z + i, weights, i));
    EACH(vfnmadd(Z + i, X + i, SECOND); vstore_32(X + i, velocities, i));
    EACH(vstore_32(Z + i, weights, i));
  }
}

static long outputs_a_batch(const network* net) { return net->batch * net->layers[net->layer_count - 1].outputs; }

static void take_batch(network* net, char* inputs, unsigned format, long number) {
  net->layers[0].narrow_inputs = inputs + number * gemm_tiled_bytes(net->batch, net->layers[0].inputs, format);
  net->layers[0].input_format = format;
}

void fit(network* net, void* inputs, unsigned format, long batches, const float* targets, float* losses,
         float momentum, float step, bool share, int rounding, unsigned seed) {
  vseed(seed + worker_index());
  for (long number = 0; number < batches; number++) {
    take_batch(net, inputs, format, number);
    forward(net, net->sums, rounding);
    compare(net->sums, targets + number * outputs_a_batch(net), outputs_a_batch(net), losses + number);
    backward(net, rounding);
    if (share) mesh_all_reduce(net->gradients, net->parameters);
    update(net, momentum, step);
  }
}

void predict(network* net, void* inputs, unsigned format, long batches, float* outputs) {
  for (long number = 0; number < batches; number++) {
    take_batch(net, inputs, format, number);
    forward(net, outputs + number * outputs_a_batch(net), D1_NEAREST);
  }
}

void average(const network* net, float share) {
  mesh_all_reduce(net->weights, net->parameters);
  vsplatf(FIRST, share);
  for (float *weights = net->weights, *const end = weights + net->parameters; weights < end; weights += SPAN) {
    EACH(vload_32(X + i, weights, i));
    EACH(vfmul(X + i, X + i, FIRST));
    EACH(vstore_32(X + i, weights, i));
  }
}
