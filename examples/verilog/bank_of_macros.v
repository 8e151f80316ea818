// Takes the place of the emitted dojix_sram_bank.v: a row is four 128-bit macros side by side.
module dojix_sram_bank (
  input  wire         clk,
  input  wire         enable,
  input  wire         write,
  input  wire [2:0]   row,
  input  wire [63:0]  mask,
  input  wire [511:0] write_data,
  output wire [511:0] read_data
);
  genvar n;
  for (n = 0; n < 4; n = n + 1) begin : part
    macro_8x128 macro (
      .CLK(clk), .CEN(!enable), .WEN(!write), .A(row), .BEN(~mask[16 * n +: 16]),
      .D(write_data[128 * n +: 128]), .Q(read_data[128 * n +: 128])
    );
  end
endmodule

// A model of what a memory compiler gives: enables are active low, and Q is unknown except after a read.
module macro_8x128 (
  input  wire         CLK, CEN, WEN,
  input  wire [2:0]   A,
  input  wire [15:0]  BEN,
  input  wire [127:0] D,
  output reg  [127:0] Q
);
  reg [127:0] rows [0:7];
  integer b;

  always @(posedge CLK) begin
    Q <= !CEN && WEN ? rows[A] : 128'bx;
    for (b = 0; b < 16; b = b + 1)
      if (!CEN && !WEN && !BEN[b]) rows[A][8 * b +: 8] <= D[8 * b +: 8];
  end
endmodule
