// A workload of `dojix bench scalar`.
// Makes up a text, then searches it, counts its words, and measures edit distances.
#include <ctype.h>

#include "random.h"

enum { WORDS = 200, SLOTS = 64, LONGEST = 16 };

static const char* const VOCABULARY[] = {
    "the",   "of",      "a",     "and",    "tile",    "mesh",    "router",  "packet", "thread",  "vector",
    "cache", "compile", "level", "matrix", "network", "address", "counter", "signal", "latency", "pipeline",
};

typedef struct {
  char word[LONGEST];
  int count;
} Entry;

static void count_word(Entry* table, const char* word) {
  unsigned slot = 5381;
  for (const char* c = word; *c; c++) slot = slot * 33 + *c;
  while (table[slot %= SLOTS].count && strcmp(table[slot].word, word)) slot++;
  if (!table[slot].count++) strcpy(table[slot].word, word);
}

static int edit_distance(const char* a, const char* b) {
  int row[LONGEST], length = strlen(b);
  for (int j = 0; j <= length; j++) row[j] = j;
  for (int i = 0; a[i]; i++) {
    int diagonal = row[0]++;
    for (int j = 1; j <= length; j++) {
      int best = diagonal + (a[i] != b[j - 1]);
      if (row[j] + 1 < best) best = row[j] + 1;
      if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row[length];
}

static void reverse(char* text) {
  for (char* last = text + strlen(text) - 1; text < last; text++, last--) {
    char kept = *text;
    *text = *last;
    *last = kept;
  }
}

int main(void) {
  Random random = random_for_thread();
  char text[WORDS * LONGEST], *end = text;
  for (int n = 0; n < WORDS; n++) {
    strcpy(end, VOCABULARY[next_random(&random) % (sizeof VOCABULARY / sizeof *VOCABULARY)]);
    if (n % 9 == 0) *end = toupper(*end);
    strcat(end, n % 9 == 8 ? ". " : " ");
    end += strlen(end);
  }
  int matches = 0;
  for (const char* found = text; (found = strstr(found, "ter ")); found++) matches++;
  printf("%d: %zu characters, %d matches: %.30s\n", thread_id(), strlen(text), matches, text);

  Entry table[SLOTS] = {0}, *commonest = table;
  for (char* c = text; *c; c++) *c = tolower(*c);
  for (char* word = strtok_r(text, " .", &end); word; word = strtok_r(NULL, " .", &end)) count_word(table, word);
  int distance = 0;
  for (Entry* entry = table; entry < table + SLOTS; entry++) {
    if (!entry->count) continue;
    if (entry->count > commonest->count) commonest = entry;
    distance += edit_distance(entry->word, "matrices") + edit_distance(entry->word, "routing");
  }
  reverse(commonest->word);
  printf("%d: '%s' backwards %d times, distance %d\n", thread_id(), commonest->word, commonest->count, distance);
  return 0;
}
