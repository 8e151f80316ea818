// memcpy and its kin. The compiler's library has the rest of <string.h>.
#include "../runtime/library.h"

#include "../../common/memory.h"
