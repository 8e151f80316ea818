/* The stacks come first, so that thread 0's overflows below address 0, which faults, and so that nothing
   lives where a null pointer points. The linker's command line defines the sizes. */
ENTRY(_start)

PHDRS {
  program PT_LOAD;
  tls PT_TLS;
}

SECTIONS {
  . = __stack_size * __stack_count;
  .text : ALIGN(64) { *(.text.unlikely .text.unlikely.*) *(.text .text.*) } :program
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .init_array : ALIGN(8) {
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    __init_array_end = .;
  }
  .fini_array : ALIGN(8) {
    __fini_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
    __fini_array_end = .;
  }
  .tdata : ALIGN(64) { *(.tdata .tdata.*) } :program :tls
  .tbss : { *(.tbss .tbss.*) } :program :tls
  __tls_image = ADDR(.tdata);
  __tls_image_size = SIZEOF(.tdata);
  __tls_size = ADDR(.tbss) + SIZEOF(.tbss) - ADDR(.tdata);
  .data : ALIGN(8) { *(.data .data.* .sdata .sdata.* .got .got.*) } :program
  .bss : ALIGN(8) { *(.sbss .sbss.* .bss .bss.* COMMON) }
  __heap_start = ALIGN(16);
  __heap_end = __sram_size;
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr .note .note.*) }
}
