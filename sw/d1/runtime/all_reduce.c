// The sum over the mesh: a reduce-scatter along each row and then each column, and all-gathers back.
// One node adds up each element and sends it to the rest, so all get the same bits. A node receives less than
// twice the array in all, whatever the mesh's size.
#include "library.h"

enum { LANES = 16, WIDTH = 8, TOTAL = 0, TERM = WIDTH, STAGE_FLOATS = 4096 };

// A row and a column count apart, as one's messages can overtake the other's.
enum { LOCAL = D1_REDUCE_SEMAPHORE, ROW_READY, ROW_GATHERED, COLUMN_READY, COLUMN_GATHERED };

// A row or a column of the mesh, and this node's place in it.
typedef struct {
  int size, place, ready, gathered;
  d1_node first;
  bool is_row;
} line;

typedef struct {
  float* start;
  long count;
} span;

// One is filled from the line's other nodes while the other is added up.
static float stages[2][STAGE_FLOATS] __attribute__((aligned(64)));

static d1_node member(const line* l, int place) {
  return l->is_row ? d1_at(place, l->first.y) : d1_at(l->first.x, place);
}

static void send_to_line(const line* l, span part, int arrived, int sent) {
  dma_multicast(l->first, member(l, l->size - 1), part.start, part.start, part.count * sizeof(float), arrived, sent);
}

// This node's part, in whole registers. It may be empty.
static span share(const line* l, span whole) {
  const long each = (whole.count + l->size * LANES - 1) / (l->size * LANES) * LANES;
  const long start = least(l->place * each, whole.count);
  return (span){whole.start + start, least(each, whole.count - start)};
}

// Each node starts with its neighbour, so that they do not all ask the same one at once.
static void fetch(const line* l, float* stage, long slot, span piece) {
  for (int n = 1; n < l->size; n++) {
    const int place = l->place + n - (l->place + n < l->size ? 0 : l->size);
    dma_pull(member(l, place), stage + place * slot, piece.start, piece.count * sizeof(float), LOCAL);
  }
}

#define ACCESS(access, v, address) \
  if (ragged) { vlength(left - i * LANES); access##_m(v + i, address, i); } else access(v + i, address, i)
#define EACH(...) D1_EACH(i, WIDTH, __VA_ARGS__)
#define PART(place) ((place) == own_place ? own : staged + (place) * slot)

// Adds up to WIDTH registers from every node, in the order of their places. A term loads while the last is added.
D1_INLINE void add_registers(int size, int own_place, float* own, const float* staged, long slot, long left,
                             bool ragged) {
  EACH(ACCESS(vload_32, TOTAL, PART(0)));
  EACH(ACCESS(vload_32, TERM, PART(1)));
  for (int place = 2; place < size; place++)
    EACH(vfadd(TOTAL + i, TOTAL + i, TERM + i); ACCESS(vload_32, TERM, PART(place)));
  EACH(vfadd(TOTAL + i, TOTAL + i, TERM + i));
  EACH(ACCESS(vstore_32, TOTAL, own));
}

static void add(const line* l, const float* stage, long slot, span piece) {
  const int size = l->size, place = l->place;
  long at = 0;
  for (; at + WIDTH * LANES <= piece.count; at += WIDTH * LANES)
    add_registers(size, place, piece.start + at, stage + at, slot, WIDTH * LANES, false);
  if (at < piece.count) add_registers(size, place, piece.start + at, stage + at, slot, piece.count - at, true);
}

// Leaves the line's sum in this node's share of `whole`, and returns that share.
static span reduce_scatter(const line* l, span whole) {
  if (l->size == 1) return whole;
  send_to_line(l, (span){whole.start, 0}, l->ready, D1_NO_SEMAPHORE);
  const span own = share(l, whole);
  const long slot = STAGE_FLOATS / LANES / l->size * LANES;
  semaphore_wait(l->ready, l->size - 1);

  if (own.count) fetch(l, stages[0], slot, (span){own.start, least(slot, own.count)});
  for (long at = 0, stage = 0; at < own.count; at += slot, stage ^= 1) {
    const long next = at + slot;
    semaphore_wait(LOCAL, l->size - 1);
    if (next < own.count) fetch(l, stages[stage ^ 1], slot, (span){own.start + next, least(slot, own.count - next)});
    add(l, stages[stage], slot, (span){own.start + at, least(slot, own.count - at)});
  }
  return own;
}

// An empty share is sent too. Its arrival says that the sender has finished reading this node, and is in this call.
static void all_gather(const line* l, span own) {
  if (l->size == 1) return;
  send_to_line(l, own, l->gathered, LOCAL);
  semaphore_wait(l->gathered, l->size - 1);
  semaphore_wait(LOCAL, 1);
}

void mesh_all_reduce(float* data, size_t count) {
  const int x = node_x(), y = node_y();
  const line row = {mesh_columns(), x, ROW_READY, ROW_GATHERED, d1_at(0, y), true};
  const line column = {mesh_rows(), y, COLUMN_READY, COLUMN_GATHERED, d1_at(x, 0), false};
  const span of_row = reduce_scatter(&row, (span){data, count});
  all_gather(&column, reduce_scatter(&column, of_row));
  all_gather(&row, of_row);
}
