// Records 200 samples, reads each word back as soon as it is whole, and checks it.
module recorder_test;
  localparam SAMPLES = 200;

  reg clk = 0, rst = 1;
  integer sent = 0, asked = 0, checked = 0, lane;
  wire sample_ready, ask_ready, answer_valid;
  wire [8:0] recorded;
  wire [63:0] answer;
  wire sample_valid = !rst && sent < SAMPLES;
  wire ask_valid = !rst && asked < recorded / 4;

  function [31:0] sample(input integer n);
    sample = 32'h3F80_0000 + n * 32'h0001_4000;
  endfunction

  function [15:0] to_nearest_even(input [31:0] x);
    to_nearest_even = (x + 32'h7FFF + x[16]) >> 16;
  endfunction

  recorder recorder (
    .clk(clk), .rst(rst),
    .sample_valid(sample_valid), .sample_ready(sample_ready), .sample(sample(sent)), .recorded(recorded),
    .ask_valid(ask_valid), .ask_ready(ask_ready), .ask_word(asked[6:0]), .answer_valid(answer_valid), .answer(answer)
  );

  always #5 clk = !clk;
  initial #10000 $fatal(1, "only %0d samples came back", checked);

  always @(posedge clk) begin
    rst <= 0;
    if (sample_valid && sample_ready) sent <= sent + 1;
    if (ask_valid && ask_ready) asked <= asked + 1;
    if (!rst && answer_valid) begin
      for (lane = 0; lane < 4; lane = lane + 1)
        if (answer[16 * lane +: 16] !== to_nearest_even(sample(checked + lane)))
          $fatal(1, "sample %0d came back as %h", checked + lane, answer[16 * lane +: 16]);
      checked <= checked + 4;
    end
    if (checked == SAMPLES) begin
      $display("%0d samples came back as BF16", checked);
      $finish;
    end
  end
endmodule
