/* Code and constants stay in L1. Variables go at the top of the private RAM, and the stack below them, so
   that it overflows out of the RAM, which faults. The linker's command line defines the addresses. */
ENTRY(_start)
EXTERN(kernel_main) /* The checks look for it, even if it is empty and its call has been optimised away. */

PHDRS {
  boot PT_LOAD;
  code PT_LOAD;
  variables PT_LOAD;
}

my_x = __place;
my_y = __place + 2;
my_logical_x_ = __place + 4;
my_logical_y_ = __place + 5;

SECTIONS {
  .boot __boot : { KEEP(*(.boot)) } :boot
  .text __code : { *(.start) *(.text._start* .text.__run) *(.text.__exit) *(.text .text.*) } :code
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .init_array : ALIGN(4) {
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    __init_array_end = .;
  }
  __data_image = ALIGN(4);
  __variables_alignment = MAX(16, MAX(ALIGNOF(.data), ALIGNOF(.bss)));
  __variables_size = ALIGN(ALIGN(SIZEOF(.data), ALIGNOF(.bss)) + SIZEOF(.bss), __variables_alignment);
  __stack_top = __ram_end - MIN(__variables_size, 0x100000);
  __global_pointer$ = __ram_end - 0x800;
  .data __stack_top : AT(__data_image) { *(.data .data.* .sdata .sdata.*) . = ALIGN(4); } :variables
  __data_end = .;
  .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(4); } :NONE
  __bss_end = .;
  __code_end = __data_image + SIZEOF(.data);
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr .note .note.*) }
}
