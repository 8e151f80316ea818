// A workload of `dojix bench scalar`.
// Builds a linked list, then searches, reverses, sorts and filters it.
#include "random.h"

enum { COUNT = 300, SEARCHES = 60 };

typedef struct Node {
  struct Node* next;
  int key, value;
} Node;

static Node* find(Node* list, int key) {
  while (list && list->key != key) list = list->next;
  return list;
}

static Node* reverse(Node* list) {
  Node* reversed = NULL;
  while (list) {
    Node* next = list->next;
    list->next = reversed;
    reversed = list;
    list = next;
  }
  return reversed;
}

static Node* merge(Node* a, Node* b) {
  Node head, *tail = &head;
  while (a && b) {
    if (a->key <= b->key) tail = tail->next = a, a = a->next;
    else tail = tail->next = b, b = b->next;
  }
  tail->next = a ? a : b;
  return head.next;
}

static Node* sort(Node* list) {
  if (!list || !list->next) return list;
  Node* middle = list;
  for (Node* ahead = list->next; ahead && ahead->next; ahead = ahead->next->next) middle = middle->next;
  Node* second = middle->next;
  middle->next = NULL;
  return merge(sort(list), sort(second));
}

static void remove_duplicates(Node* list) {
  while (list && list->next) {
    if (list->key == list->next->key) {
      list->value += list->next->value;
      list->next = list->next->next;
    } else {
      list = list->next;
    }
  }
}

static void describe(const char* what, const Node* list) {
  uint32_t hash = 0, length = 0;
  for (; list; list = list->next, length++) hash = mix(mix(hash, list->key), list->value);
  printf("%d: %s: %u nodes, hash %08x\n", thread_id(), what, length, hash);
}

int main(void) {
  Random random = random_for_thread();
  Node *pool = malloc(COUNT * sizeof *pool), *list = NULL;
  for (int n = 0; n < COUNT; n++) {
    pool[n] = (Node){list, next_random(&random) % 500, n};
    list = &pool[n];
  }
  for (int n = 0; n < SEARCHES; n++) {
    Node* found = find(list, next_random(&random) % 500);
    if (found) found->value *= 3;
    if (n % 6 == 0) list = reverse(list);
  }
  describe("searched", list);
  list = sort(list);
  remove_duplicates(list);
  describe("sorted", list);
  free(pool);
  return 0;
}
