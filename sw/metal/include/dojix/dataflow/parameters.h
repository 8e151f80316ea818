// The constants of Blackhole's NoC that kernels name.
#pragma once

#include <dojix/names.h>

constexpr uint8_t noc_index = NOC_INDEX;
enum : uint8_t { NOC_0, NOC_1 };
#define NUM_NOCS 2

enum : uint8_t { DM_DEDICATED_NOC, DM_DYNAMIC_NOC };
#define NOC_MODE DM_DEDICATED_NOC
constexpr uint8_t noc_mode = NOC_MODE;

constexpr uint32_t NUM_NOC_CMD_BUFS = 4;
constexpr uint32_t write_cmd_buf = 0, read_cmd_buf = 1, write_reg_cmd_buf = 2, write_at_cmd_buf = 3;
constexpr uint32_t BRISC_WR_CMD_BUF = write_cmd_buf, NCRISC_WR_CMD_BUF = write_cmd_buf;
constexpr uint32_t BRISC_RD_CMD_BUF = read_cmd_buf, NCRISC_RD_CMD_BUF = read_cmd_buf;
constexpr uint32_t BRISC_WR_REG_CMD_BUF = write_reg_cmd_buf, NCRISC_WR_REG_CMD_BUF = write_reg_cmd_buf;
constexpr uint32_t BRISC_AT_CMD_BUF = write_at_cmd_buf, NCRISC_AT_CMD_BUF = write_at_cmd_buf;

#define NOC_UNICAST_WRITE_VC 1
#define NOC_MULTICAST_WRITE_VC 4
#define NOC_DISPATCH_MULTICAST_WRITE_VC 5

#define NOC_MAX_TRANSACTION_ID 15
#define NOC_MAX_TRANSACTION_ID_COUNT 255
#define NOC_CLEAR_OUTSTANDING_REQ_MASK 0xFFFF

#define NOC_WORD_BYTES 64
#define NOC_MAX_BURST_WORDS 256
#define NOC_MAX_BURST_SIZE (NOC_MAX_BURST_WORDS * NOC_WORD_BYTES)

#define NOC_L1_READ_ALIGNMENT_BYTES L1_ALIGNMENT
#define NOC_L1_WRITE_ALIGNMENT_BYTES L1_ALIGNMENT
#define NOC_DRAM_READ_ALIGNMENT_BYTES DRAM_ALIGNMENT
#define NOC_DRAM_WRITE_ALIGNMENT_BYTES L1_ALIGNMENT

#define NOC_REG_SPACE_START_ADDR 0xFF000000
constexpr uint32_t NOC_ADDR_COORD_SHIFT = dojix::NOC_X_SHIFT;
#define NOC_ADDR_LOCAL_BITS NOC_ADDR_COORD_SHIFT
#define NOC_ADDR_NODE_ID_BITS (dojix::NOC_Y_SHIFT - dojix::NOC_X_SHIFT)
#define NOC_NODE_ID_MASK ((1u << NOC_ADDR_NODE_ID_BITS) - 1)

enum class InlineWriteDst : uint8_t { DEFAULT, L1, REG };
