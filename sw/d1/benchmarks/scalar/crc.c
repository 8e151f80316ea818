// A workload of `dojix bench scalar`.
// CRC-32 a bit at a time and from a table, and CRC-16/CCITT.
#include "random.h"

enum { LENGTH = 1024 };

static uint32_t crc32_of_byte(uint32_t crc) {
  for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xEDB88320 : crc >> 1;
  return crc;
}

static uint32_t crc32_by_bits(const uint8_t* bytes, size_t length) {
  uint32_t crc = ~0u;
  for (size_t n = 0; n < length; n++) crc = crc32_of_byte(crc ^ bytes[n]);
  return ~crc;
}

static uint32_t crc32_by_table(const uint32_t* table, const uint8_t* bytes, size_t length) {
  uint32_t crc = ~0u;
  for (size_t n = 0; n < length; n++) crc = table[(crc ^ bytes[n]) & 0xFF] ^ crc >> 8;
  return ~crc;
}

static uint16_t crc16(const uint8_t* bytes, size_t length) {
  uint16_t crc = 0xFFFF;
  for (size_t n = 0; n < length; n++) {
    crc ^= bytes[n] << 8;
    for (int bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
  }
  return crc;
}

int main(void) {
  Random random = random_for_thread();
  uint8_t message[LENGTH];
  uint32_t table[256];
  for (int n = 0; n < LENGTH; n++) message[n] = next_random(&random) >> 24;
  for (int n = 0; n < 256; n++) table[n] = crc32_of_byte(n);
  printf("%d: check value %08x\n", thread_id(), crc32_by_table(table, (const uint8_t*)"123456789", 9));
  printf("%d: by bits %08x, by table %08x, CRC-16 %04x\n", thread_id(), crc32_by_bits(message, LENGTH),
         crc32_by_table(table, message, LENGTH), crc16(message, LENGTH));
  return 0;
}
