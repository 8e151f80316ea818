// Rounds a stream of FP32 samples to BF16 and records the last 512, which another port reads back.
module recorder (
  input  wire        clk,
  input  wire        rst,

  input  wire        sample_valid,
  output wire        sample_ready,
  input  wire [31:0] sample,
  output reg  [8:0]  recorded,

  input  wire        ask_valid,
  output wire        ask_ready,
  input  wire [6:0]  ask_word,
  output wire        answer_valid,
  output wire [63:0] answer  // Four samples, the earliest in the low bits.
);
  localparam [3:0] FLOAT32 = 0, BFLOAT16 = 1, READ = 0, WRITE = 1;

  wire rounded_valid, rounded_ready;
  wire [31:0] rounded;

  dojix_convert convert (
    .clk(clk), .rst(rst),
    .i_valid(sample_valid), .i_ready(sample_ready), .i_data(sample),
    .i_source(FLOAT32), .i_source_bias(6'd0), .i_target(BFLOAT16), .i_target_bias(6'd0),
    .i_rounding(2'd0), .i_reseed(1'b0), .i_seed(32'd0),
    .o_valid(rounded_valid), .o_ready(rounded_ready), .o_data(rounded),
    .o_invalid(), .o_denormal(), .o_overflow(), .o_underflow()
  );

  dojix_sram sram (
    .clk(clk), .rst(rst),
    .port_0_request_valid(rounded_valid), .port_0_request_ready(rounded_ready), .port_0_request_op(WRITE),
    .port_0_request_address({22'd0, recorded[8:2], 3'd0}), .port_0_request_mask(8'b11 << {recorded[1:0], 1'b0}),
    .port_0_request_data({4{rounded[15:0]}}), .port_0_request_atomic_size(1'b0), .port_0_request_compare(64'd0),
    .port_0_response_valid(), .port_0_response_ready(1'b1), .port_0_response_data(),
    .port_0_response_fault(), .port_0_response_corrected(),

    .port_1_request_valid(ask_valid), .port_1_request_ready(ask_ready), .port_1_request_op(READ),
    .port_1_request_address({22'd0, ask_word, 3'd0}), .port_1_request_mask(8'd0),
    .port_1_request_data(64'd0), .port_1_request_atomic_size(1'b0), .port_1_request_compare(64'd0),
    .port_1_response_valid(answer_valid), .port_1_response_ready(1'b1), .port_1_response_data(answer),
    .port_1_response_fault(), .port_1_response_corrected(),

    .fault_cause(), .fault_port(), .fault_address(), .fault_clear(1'b0), .idle()
  );

  always @(posedge clk)
    if (rst) recorded <= 0;
    else if (rounded_valid && rounded_ready) recorded <= recorded + 1;
endmodule
