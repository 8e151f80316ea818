// A workload of `dojix bench scalar`.
// A scanner that sorts the tokens of a made-up source text into kinds, a character at a time.
#include "random.h"

enum { LENGTH = 4000 };
typedef enum { SPACE, NAME, INTEGER, FRACTION, EXPONENT, STRING, ESCAPE, SLASH, COMMENT, SYMBOL, STATES } State;

static const char* const PIECES[] = {
    "count ", "index_2", " = ",  "4096",  " 3.25 ", " 6.02e23", "; ",  "\"a \\\"word\\\"\"",
    " / ",    "(",       ") ",   "while ", " + ",   "\n  ",     "x1 ", "// nothing to do\n",
};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

static State begin_token(char c) {
  if (is_letter(c)) return NAME;
  if (is_digit(c)) return INTEGER;
  if (c == '"') return STRING;
  if (c == '/') return SLASH;
  return c == ' ' || c == '\n' ? SPACE : SYMBOL;
}

static State step(State state, char c) {
  switch (state) {
    case NAME:
      if (is_letter(c) || is_digit(c)) return NAME;
      break;
    case INTEGER:
      if (c == '.') return FRACTION;
      if (is_digit(c)) return INTEGER;
      break;
    case FRACTION:
      if (c == 'e') return EXPONENT;
      if (is_digit(c)) return FRACTION;
      break;
    case EXPONENT:
      if (is_digit(c)) return EXPONENT;
      break;
    case STRING:
      return c == '\\' ? ESCAPE : c == '"' ? SPACE : STRING;
    case ESCAPE:
      return STRING;
    case SLASH:
      if (c == '/') return COMMENT;
      break;
    case COMMENT:
      return c == '\n' ? SPACE : COMMENT;
    default:
      break;
  }
  return begin_token(c);
}

int main(void) {
  Random random = random_for_thread();
  char text[LENGTH + 32], *end = text;
  while (end < text + LENGTH) {
    for (const char* c = PIECES[next_random(&random) % 16]; *c;) *end++ = *c++;
  }
  int entered[STATES] = {0}, lines = 1;
  State state = SPACE;
  for (const char* c = text; c < end; c++) {
    State next = step(state, *c);
    if (next != state) entered[next]++;
    if (*c == '\n') lines++;
    state = next;
  }
  printf("%d: %d lines, %d names, %d numbers, %d exponents, %d escapes, %d comments, %d symbols\n", thread_id(),
         lines, entered[NAME], entered[INTEGER], entered[EXPONENT], entered[ESCAPE], entered[COMMENT],
         entered[SYMBOL]);
  return 0;
}
