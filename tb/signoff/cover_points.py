"""What each block's regression must make happen. `kit/cover.py` gives the form of a condition."""

Points = dict[str, str]
FORMATS = "FLOAT32 BFLOAT16 FLOAT16 CFLOAT8_143 CFLOAT8_152 SHP UHP"
TILE_FORMATS = "Float32 Tf32 Float16_b Float16 Bfp8_b Bfp4_b Bfp2_b Int32 UInt32 UInt16 Int8 UInt8"
TILE_HEIGHTS = "ROWS_16 ROWS_8 ROWS_4 ROWS_2 ROWS_1"
SRAM_OPS = "READ WRITE SWAP COMPARE_SWAP ADD AND OR XOR MIN MAX MIN_UNSIGNED MAX_UNSIGNED"
SIDES = ("local", "east", "west", "south", "north")


def each(port: str, labels: str, when: str = "") -> Points:
    return {f"{port} is {label}": f"{when} {port}={label}" for label in labels.split()}


def beats(stream: str, **fields: str) -> Points:
    """A beat with each of a field's labels."""
    return {
        name: condition
        for field, labels in fields.items()
        for name, condition in each(f"{stream}_{field}", labels, f"{stream}_valid").items()
    }


def stalls(*streams: str) -> Points:
    return {f"{stream} is held up": f"{stream}_valid !{stream}_ready" for stream in streams}


def axi_stalls(channels: str) -> Points:
    return {f"AXI's {name} is held up": f"axi_{name}valid !axi_{name}ready" for name in channels.split()}


POINTS: dict[str, Points] = {
    "convert": {
        **beats("i", source=FORMATS, target=FORMATS, rounding="NEAREST STOCHASTIC", reseed="1"),
        **{
            f"a result is {flag}": f"o_valid o_{flag}"
            for flag in ("invalid", "denormal", "overflow", "underflow")
        },
        **stalls("i", "o"),
    },
    "matmul": {
        **beats(
            "i",
            op="MULTIPLY_ADD MULTIPLY CLEAR LOAD DRAIN MULTIPLY_ADD_MASKED",
            a_format="BFLOAT16 CFLOAT8_143 CFLOAT8_152",
        ),
        **stalls("i", "load", "o"),
        "a product starts while another set drains": "i_valid i_ready i_op=MULTIPLY_ADD o_valid o_ready",
        "a masked product has no row": "i_valid i_ready i_op=MULTIPLY_ADD_MASKED !i_rows",
        "a one-row product is held up": "i_valid !i_ready i_op=MULTIPLY_ADD_MASKED i_rows=1",
        "one set loads while another drains": "load_valid load_ready o_valid o_ready",
        "a command is refused": "refused",
    },
    "matmul_axi": {
        **axi_stalls("aw w ar"),
        **{
            f"AXI4-Lite's {c} is held up": f"axil_{c}valid !axil_{c}ready"
            for c in ("aw", "w", "b", "ar", "r")
        },
        **each("axi_rresp", "SLVERR DECERR", "axi_rvalid"),
        **each("axi_bresp", "SLVERR DECERR", "axi_bvalid"),
        **each("axil_rresp", "OKAY SLVERR", "axil_rvalid"),
        **each("axil_bresp", "OKAY SLVERR", "axil_bvalid"),
        "a read beside a write": "axi_rvalid axi_wvalid axi_wready",
        "a row that is not aligned takes one more beat": "axi_arvalid axi_arlen=2",
        "a beat writes one element": "axi_wvalid axi_wstrb=15",
        "the host reads during an interrupt": "irq axil_arvalid",
    },
    "sram": {
        **beats("port_0_request", op=SRAM_OPS, atomic_size="BITS_32 BITS_64"),
        **each("fault_cause", "ILLEGAL_OP OUT_OF_RANGE MISALIGNED UNCORRECTABLE"),
        **stalls("port_0_request", "port_0_response", "port_1_request", "port_1_response"),
        "ECC corrects a word": "port_0_response_valid port_0_response_corrected",
        "three ports commit at once": " ".join(
            f"port_{n}_request_valid port_{n}_request_ready" for n in range(3)
        ),
    },
    "router": {
        **each("fault_cause", "OUTSIDE ASTRAY OVERFLOW"),
        **each("fault_port", " ".join(SIDES).upper(), "fault_cause"),
        **beats("east_out_flit", channel="0 1"),
        "five flits arrive at once": " ".join(f"{side}_in_flit_valid" for side in SIDES),
        "five flits leave at once": " ".join(f"{side}_out_flit_valid" for side in SIDES),
        "two slots come free at once": "west_in_credit_valid west_in_credit_count=2",
    },
    "mesh": {
        **beats("node_0_0_out_flit", channel="0 1", source_x="0 1 2", source_y="0 1 2"),
        "a node sends and receives at once": "node_1_1_in_flit_valid node_1_1_out_flit_valid",
        "a multicast leaves its source out": "node_0_0_in_flit_valid node_0_0_in_flit_skip_source",
        "a flit for outside is dropped": "node_0_0_fault_cause=OUTSIDE",
    },
    "table_router": {
        **each("fault_cause", "OUTSIDE ASTRAY", "mode_enabled"),
        **beats("table", part="NODES DIES MODE"),
        "five flits are looked up at once": "mode_enabled " + " ".join(f"{s}_in_flit_valid" for s in SIDES),
        "a flit comes while the core is off": "core_off local_in_flit_valid",
    },
    "link_bridge": {
        **beats("far_out_flit", channel="0 1"),
        "flits cross both ways at once": "far_out_flit_valid far_in_flit_valid near_out_flit_valid",
        "both classes return a credit at once": "far_in_credit_valid far_in_credit_count=5",
    },
    "circular_buffer": {
        **beats("command_0", op="RESERVE PUSH WRITE_POINTER RESERVABLE WAIT POP READ_POINTER AVAILABLE"),
        **beats("command_0", op="SET_WRITE_POINTER SET_READ_POINTER"),
        **each("fault_cause", "NO_SUCH_BUFFER BAD_BUFFER PAST_END NEVER_MET PUSH_INTO_FULL"),
        **each("fault_cause", "PUSH_WHILE_FILLING POP_WHILE_UNSENT TRANSFER_LEAVES_BUFFER"),
        **each("warning_cause", "POP_OF_UNPUSHED PAST_END"),
        **each("waits_0_need", "SPACE DATA"),
        **stalls("setup", "command_0", "response_0"),
        "the block is idle with a sleeper": "idle waits_0_need",
        "a push beside a pop": "command_0_valid command_0_op=PUSH command_1_valid command_1_op=POP",
    },
    "tensix_noc": {
        **beats("client_0_command", op="READ WRITE INCREMENT SWAP COMPARE_SWAP SEMAPHORE_SET", noc="0 1"),
        **each(
            "client_0_wait_op",
            "READ_BARRIER WRITE_BARRIER WRITES_FLUSHED SEMAPHORE_WAIT",
            "client_0_wait_blocked",
        ),
        **each("node_1_0_fault_cause", "INCONGRUENT NO_SUCH_ADDRESS NO_SUCH_NODE ILLEGAL_COMMAND"),
        **stalls("client_0_response", "l1_port_0_request"),
    },
    "tensix_dram": {
        **axi_stalls("aw w ar"),
        "a read fails": "axi_rvalid axi_rresp",
        "a write fails": "axi_bvalid axi_bresp",
        "a burst of a whole page": "axi_arvalid axi_arlen=63",
        "a read beside a write": "axi_rvalid axi_rready axi_wvalid axi_wready",
    },
    "tensix_riscv": {
        **beats("trap", cause="ILLEGAL_INSTRUCTION BAD_ACCESS MISALIGNED_ACCESS ASSERTION"),
        **beats("data_request", op="READ WRITE SWAP ADD AND OR XOR MIN MAX MIN_UNSIGNED MAX_UNSIGNED"),
        **beats("accessed", size="1 2 4"),
        **stalls("fetch_request", "data_request", "call"),
        "a halt during a call": "halt call_valid",
        "a refill beside an access": "fetch_response_valid data_response_valid",
    },
    "tensix_unpack": {
        **beats("command", options_format=TILE_FORMATS, options_broadcast="COLUMN ROW SCALAR"),
        **beats("command", options_cut="TF32 BF16 FP16", options_by_face="1", options_exchange="1"),
        **beats("command", options_height=TILE_HEIGHTS, options_narrow="1"),
        **stalls("command", "l1_request", "o"),
        "a transposed broadcast": "command_valid command_options_transpose command_options_broadcast",
        "rows with a stride": "command_valid command_options_stride",
        "L1 refuses a read": "refused",
    },
    "tensix_math": {
        **beats("math", op="CONFIGURE ACQUIRE COMMIT TILES MATRIX VECTOR"),
        **beats("drain", op="WAIT SEND RELEASE TILES VECTOR"),
        **each("math_cause", "DST_INDEX UNMATCHED_COMMIT MATH_WITHOUT_ACQUIRE", "math_valid math_ready"),
        **each("drain_cause", "DST_INDEX UNMATCHED_RELEASE PACK_WITHOUT_WAIT", "drain_valid drain_ready"),
        **stalls("a", "b", "o", "math", "drain"),
        "a product while a tile leaves": "status_multiplying o_valid o_ready",
        "a vector instruction while a tile leaves": "status_vectoring o_valid o_ready",
        "the two units work at once": "status_multiplying status_vectoring",
        "both sides give a vector instruction": "math_valid math_op=VECTOR drain_valid drain_op=VECTOR",
        "a CONFIGURE waits for a tile to leave": "math_valid math_op=CONFIGURE !math_ready o_valid",
        "both Srcs are empty": "status_needs_a status_needs_b",
    },
    "tensix_sfpu": {
        **stalls("i_0", "i_1"),
        **beats("write", address_thread="0 1", address_odd="0 1"),
        **each("read_address_thread", "0 1", "read_valid"),
        **each("drain", "1 2"),
        **each("finished", "0 1 2"),
        "both threads give an instruction": "i_0_valid i_0_ready i_1_valid i_1_ready",
        "a load waits": "read_valid !working",
        "a read beside a write": "read_valid working write_valid",
        "a store with no lane enabled": "write_valid !write_lanes",
        "a store to a 16-bit Dst of FP16": "write_valid mode_fp16 !mode_wide",
        "a macro waits for an instruction": "idle finished=2",
    },
    "tensix_pack": {
        **beats("command", options_format=TILE_FORMATS, options_precise="1", options_accumulate="1"),
        **beats("command", options_keep="COLUMN ROW FIRST", options_relu="ZERO MIN_THRESHOLD MAX_THRESHOLD"),
        **beats("command", options_height=TILE_HEIGHTS, options_narrow="1"),
        **stalls("command", "i", "l1_request", "l1_read_request"),
        "a read beside a write": "l1_read_request_valid l1_request_valid",
        "rows with a stride": "command_valid command_options_stride",
        "L1 refuses a write": "refused",
    },
    "d1_scalar": {
        **each("status_0_state", "RUNNING SLEEPING EXITED FAULTED"),
        **each("status_0_cause", "ILLEGAL_INSTRUCTION MISALIGNED_ACCESS ACCESS_OUT_OF_RANGE MISALIGNED_JUMP"),
        **each("status_0_cause", "JUMP_OUT_OF_RANGE ECALL NULL_POINTER READ_ONLY STACK_OVERFLOW"),
        **each("status_1_cause", "EBREAK"),
        **beats("retire_0", thread="0 1 2 3"),
        "four instructions retire at once": " ".join(f"retire_{slot}_valid" for slot in range(4)),
        "a thread prints": "console_valid",
        "a vector instruction is dispatched": "dispatch_0_valid",
    },
    "d1_vector": {
        **each("stop_0_cause", "ILLEGAL_INSTRUCTION ACCESS_OUT_OF_RANGE BAD_FORMAT"),
        **each("stop_2_cause", "NO_VECTOR_CONTEXT"),
        **beats("dispatch_0", thread="0 1"),
        **stalls("result"),
        "the SIMD and matrix units work at once": "active_simd active_matrix",
        "a load beside a store": "active_load active_store",
    },
    "d1_dram": {
        **axi_stalls("aw w ar"),
        **beats("transferred", kind="2 3"),
        "a read gets SLVERR": "axi_rvalid axi_rresp=SLVERR",
        "a read gets DECERR": "axi_rvalid axi_rresp=DECERR",
        "a write gets SLVERR": "axi_bvalid axi_bresp=SLVERR",
        "a write gets DECERR": "axi_bvalid axi_bresp=DECERR",
        "read data waits for the mesh": "axi_rvalid !axi_rready",
        "a burst of a whole page": "axi_arvalid axi_arlen=63",
        "a read beside a write": "axi_rvalid axi_rready axi_wvalid axi_wready",
        "a fence": "transferred_valid !transferred_bytes",
    },
    "d1_bridge": {
        **each("axi_awburst", "FIXED INCR WRAP", "axi_awvalid"),
        **each("axi_arburst", "FIXED INCR WRAP", "axi_arvalid"),
        **each("axi_rresp", "OKAY SLVERR DECERR", "axi_rvalid"),
        **each("axi_bresp", "OKAY SLVERR DECERR", "axi_bvalid"),
        **axi_stalls("aw w b ar r"),
        "an interrupt waits for the host": "irq idle",
    },
}
