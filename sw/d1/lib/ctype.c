// <ctype.h> and <strings.h>, for ASCII. The brackets keep the header's macros away.
#include <ctype.h>

#include "library.h"

static bool within(int c, int first, int last) { return c >= first && c <= last; }

REPLACEABLE int(isdigit)(int c) { return within(c, '0', '9'); }
REPLACEABLE int(islower)(int c) { return within(c, 'a', 'z'); }
REPLACEABLE int(isupper)(int c) { return within(c, 'A', 'Z'); }
REPLACEABLE int(isalpha)(int c) { return within(c | 32, 'a', 'z'); }
REPLACEABLE int(isalnum)(int c) { return isalpha(c) || isdigit(c); }
REPLACEABLE int(isxdigit)(int c) { return isdigit(c) || within(c | 32, 'a', 'f'); }
REPLACEABLE int(isblank)(int c) { return c == ' ' || c == '\t'; }
REPLACEABLE int(isspace)(int c) { return c == ' ' || within(c, '\t', '\r'); }
REPLACEABLE int(iscntrl)(int c) { return within(c, 0, 31) || c == 127; }
REPLACEABLE int(isprint)(int c) { return within(c, ' ', '~'); }
REPLACEABLE int(isgraph)(int c) { return within(c, '!', '~'); }
REPLACEABLE int(ispunct)(int c) { return isgraph(c) && !isalnum(c); }
REPLACEABLE int(tolower)(int c) { return isupper(c) ? c + 32 : c; }
REPLACEABLE int(toupper)(int c) { return islower(c) ? c - 32 : c; }

REPLACEABLE int strncasecmp(const char* a, const char* b, size_t limit) {
  for (; limit && *a && tolower(*a) == tolower(*b); limit--) a++, b++;
  return limit ? tolower((uint8_t)*a) - tolower((uint8_t)*b) : 0;
}

REPLACEABLE int strcasecmp(const char* a, const char* b) { return strncasecmp(a, b, SIZE_MAX); }
