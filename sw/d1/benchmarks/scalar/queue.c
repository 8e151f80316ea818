// A workload of `dojix bench scalar`.
// Threads share a queue of ranges. Each takes one, and either puts back its halves or follows the Collatz
// sequence of every number in it. A thread with nothing to take sleeps.
#include <d1.h>

enum { LIMIT = 600, SMALLEST = 4, CAPACITY = 256 };

typedef struct {
  unsigned first, end;
} Range;

static struct {
  d1_mutex mutex;
  Range ranges[CAPACITY];
  unsigned head, tail, unfinished, sleepers, taken, steps, longest;
} queue = {.ranges = {{1, LIMIT}}, .tail = 1, .unfinished = 1};

// Returns false when all the work is done.
static bool take(Range* range) {
  d1_lock(&queue.mutex);
  while (queue.head == queue.tail && queue.unfinished) {
    queue.sleepers |= 1u << thread_id();
    d1_unlock(&queue.mutex);
    thread_sleep();
    d1_lock(&queue.mutex);
  }
  bool found = queue.head != queue.tail;
  if (found) *range = queue.ranges[queue.head++ % CAPACITY], queue.taken++;
  d1_unlock(&queue.mutex);
  return found;
}

static void finish(const Range* parts, unsigned count, unsigned steps, unsigned longest) {
  d1_lock(&queue.mutex);
  for (unsigned n = 0; n < count; n++) queue.ranges[queue.tail++ % CAPACITY] = parts[n];
  queue.unfinished += count - 1;
  queue.steps += steps;
  if (longest > queue.longest) queue.longest = longest;
  thread_wake(queue.sleepers);
  queue.sleepers = 0;
  d1_unlock(&queue.mutex);
}

static unsigned collatz_steps(uint64_t n) {
  unsigned steps = 0;
  for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

int main(void) {
  for (Range range; take(&range);) {
    if (range.end - range.first > SMALLEST) {
      unsigned middle = (range.first + range.end) / 2;
      finish((Range[]){{range.first, middle}, {middle, range.end}}, 2, 0, 0);
      continue;
    }
    unsigned total = 0, longest = 0;
    for (unsigned n = range.first; n < range.end; n++) {
      unsigned steps = collatz_steps(n);
      total += steps;
      if (steps > longest) longest = steps;
    }
    finish(NULL, 0, total, longest);
  }
  barrier();
  if (thread_id() == 0) printf("%u ranges, %u steps, longest %u\n", queue.taken, queue.steps, queue.longest);
  return 0;
}
