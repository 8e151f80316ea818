// What the generated code stands on. It is C with Clang's vector extensions, which suit any instruction set.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Bool flags64 __attribute__((ext_vector_type(64)));

// `u32x16` and its kin are vectors. Their `_unaligned` twins are for reaching them at any address.
#define VECTOR(type, lanes)                                        \
  typedef type type##x##lanes __attribute__((ext_vector_type(lanes))); \
  typedef type##x##lanes type##x##lanes##_unaligned __attribute__((aligned(1)));
#define VECTORS(lanes) VECTOR(u8, lanes) VECTOR(u16, lanes) VECTOR(u32, lanes) VECTOR(u64, lanes)
typedef u8 u8_unaligned;
typedef u16 u16_unaligned __attribute__((aligned(1)));
typedef u32 u32_unaligned __attribute__((aligned(1)));
typedef u64 u64_unaligned __attribute__((aligned(1)));
#define AT(type, address) (*(type##_unaligned*)(address))

#define CONVERT(type, vector) __builtin_convertvector(vector, type)
#define SHUFFLE __builtin_shufflevector
#define ANY __builtin_reduce_or
// Each bit of a word as a byte of ones or of zeros.
#define SPREAD(word) (-(CONVERT(u8x64, __builtin_bit_cast(flags64, (u64)(word))) & 1))
// In each lane, `a` if the `condition` is 1, and `b` if it is 0.
#define BLEND(condition, a, b) ((condition) != 0 ? (a) : (b))
// A word that starts `places` bits into `low`, and goes on in `high`.
#define FUNNEL(low, high, places) ((low) >> (places) | (high) << 1 << (63 - (places)))

// A copy's state, as bytes, halves, words and quadwords. `STATE_BYTES` is generated.
typedef union {
  u8 b[STATE_BYTES];
  u16 h[STATE_BYTES / 2];
  u32 w[STATE_BYTES / 4];
  u64 q[STATE_BYTES / 8];
} State;
#define B(index) (u32) s->b[index]
#define H(index) (u32) s->h[index]

static inline __attribute__((always_inline)) u64 window(const u8* source, u32 start) {
  const u8* word = source + start / 64 * 8;
  return FUNNEL(AT(u64, word), AT(u64, word + 8), start % 64);
}

static inline __attribute__((always_inline)) u64 bits_at(const u8* source, u32 start) {
  return AT(u64, source + start / 8) >> start % 8;
}

// Both arms are evaluated, so there is no branch to mispredict.
#define CHOOSE(type) \
  static inline __attribute__((always_inline)) type choose_##type(u32 condition, type a, type b) { \
    return __builtin_unpredictable(condition) ? a : b; \
  }
CHOOSE(u32)
CHOOSE(u64)
