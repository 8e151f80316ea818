// A workload of `dojix bench scalar`.
// Sorts the same numbers by quicksort, merge sort and heapsort.
#include "random.h"

enum { COUNT = 400 };

static void swap(int* a, int* b) {
  int kept = *a;
  *a = *b;
  *b = kept;
}

static void quicksort(int* items, int count) {
  if (count < 2) return;
  int pivot = items[count / 2], low = 0, high = count - 1;
  while (low <= high) {
    while (items[low] < pivot) low++;
    while (items[high] > pivot) high--;
    if (low <= high) swap(&items[low++], &items[high--]);
  }
  quicksort(items, high + 1);
  quicksort(items + low, count - low);
}

static void merge_sort(int* items, int count) {
  if (count < 2) return;
  int half = count / 2, merged[count], left = 0, right = half;
  merge_sort(items, half);
  merge_sort(items + half, count - half);
  for (int n = 0; n < count; n++) {
    if (right == count || (left < half && items[left] <= items[right])) merged[n] = items[left++];
    else merged[n] = items[right++];
  }
  memcpy(items, merged, sizeof merged);
}

static void sift_down(int* items, int root, int count) {
  for (int child; (child = 2 * root + 1) < count; root = child) {
    if (child + 1 < count && items[child] < items[child + 1]) child++;
    if (items[root] >= items[child]) return;
    swap(&items[root], &items[child]);
  }
}

static void heap_sort(int* items, int count) {
  for (int root = count / 2 - 1; root >= 0; root--) sift_down(items, root, count);
  for (int last = count - 1; last > 0; last--) {
    swap(&items[0], &items[last]);
    sift_down(items, 0, last);
  }
}

int main(void) {
  void (*const sorts[])(int*, int) = {quicksort, merge_sort, heap_sort};
  const char* const names[] = {"quicksort", "merge sort", "heapsort"};
  for (int which = 0; which < 3; which++) {
    Random random = random_for_thread();
    int items[COUNT];
    for (int n = 0; n < COUNT; n++) items[n] = (int)(next_random(&random) % 20001) - 10000;
    sorts[which](items, COUNT);
    uint32_t hash = 0;
    for (int n = 0; n < COUNT; n++) {
      if (n && items[n - 1] > items[n]) return 1;
      hash = mix(hash, items[n]);
    }
    printf("%d: %s: %d to %d, hash %08x\n", thread_id(), names[which], items[0], items[COUNT - 1], hash);
  }
  return 0;
}
