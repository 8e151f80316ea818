/* From address 0: the stacks, code and constants, data, and the heap. The null page is the far end of thread 0's
   stack. start.S gives the hardware the bounds, which are whole lines. The linker's command line defines the sizes. */
ENTRY(_start)

PHDRS {
  program PT_LOAD;
  tls PT_TLS;
}

SECTIONS {
  __null_end = MIN(4096, ALIGN(__stack_size / 16, 64));
  . = __stack_size * __stack_count;
  .text : ALIGN(64) {
    __read_only_start = .;
    *(.text.unlikely .text.unlikely.*) *(.text .text.*)
  } :program
  .rodata : {
    *(.rodata .rodata.* .srodata .srodata.* .data.rel.ro .data.rel.ro.*)
    . = ALIGN(64);
    __read_only_end = .;
  }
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
  .tdata : ALIGN(MAX(64, ALIGNOF(.tbss))) { *(.tdata .tdata.*) } :program :tls
  .tbss : { *(.tbss .tbss.*) } :program :tls
  __tls_alignment = MAX(64, MAX(ALIGNOF(.tdata), ALIGNOF(.tbss)));
  __tls_image = ADDR(.tdata);
  __tls_image_size = SIZEOF(.tdata);
  __tls_size = ADDR(.tbss) + SIZEOF(.tbss) - ADDR(.tdata);
  .data : ALIGN(8) { *(.data .data.* .sdata .sdata.* .got .got.*) } :program
  .bss : ALIGN(8) { *(.sbss .sbss.* .bss .bss.* COMMON) }
  __heap_start = ALIGN(16);
  __heap_end = __sram_size;
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr .note .note.*) }
}
