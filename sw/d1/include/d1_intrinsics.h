// Generated from hw/d1/isa.py by `python -m dojix.sim.d1.manual`. Do not edit. Include <d1.h> to use it.
#pragma once

// Types, which are also the entries of the format table that hold them when a thread starts.
#define D1_FLOAT32 0
#define D1_BFLOAT16 1
#define D1_FLOAT16 2
#define D1_CFLOAT8_143 3
#define D1_CFLOAT8_152 4
#define D1_SHP 5
#define D1_UHP 6
// The biases that those entries start with.
#define D1_CFLOAT8_143_BIAS 7
#define D1_CFLOAT8_152_BIAS 15
#define D1_SHP_BIAS 15
#define D1_NEAREST 0
#define D1_STOCHASTIC 1
#define D1_FLAG_INVALID 1
#define D1_FLAG_DENORMAL 2
#define D1_FLAG_OVERFLOW 4
#define D1_FLAG_UNDERFLOW 8
#define D1_FLAG_INEXACT 16
#define D1_FLAG_ALL 31

#ifdef __ASSEMBLER__
.set .Ld1_zero, 0; .set .Ld1_x0, 0
.set .Ld1_ra, 1; .set .Ld1_x1, 1
.set .Ld1_sp, 2; .set .Ld1_x2, 2
.set .Ld1_gp, 3; .set .Ld1_x3, 3
.set .Ld1_tp, 4; .set .Ld1_x4, 4
.set .Ld1_t0, 5; .set .Ld1_x5, 5
.set .Ld1_t1, 6; .set .Ld1_x6, 6
.set .Ld1_t2, 7; .set .Ld1_x7, 7
.set .Ld1_s0, 8; .set .Ld1_x8, 8
.set .Ld1_s1, 9; .set .Ld1_x9, 9
.set .Ld1_a0, 10; .set .Ld1_x10, 10
.set .Ld1_a1, 11; .set .Ld1_x11, 11
.set .Ld1_a2, 12; .set .Ld1_x12, 12
.set .Ld1_a3, 13; .set .Ld1_x13, 13
.set .Ld1_a4, 14; .set .Ld1_x14, 14
.set .Ld1_a5, 15; .set .Ld1_x15, 15
.set .Ld1_a6, 16; .set .Ld1_x16, 16
.set .Ld1_a7, 17; .set .Ld1_x17, 17
.set .Ld1_s2, 18; .set .Ld1_x18, 18
.set .Ld1_s3, 19; .set .Ld1_x19, 19
.set .Ld1_s4, 20; .set .Ld1_x20, 20
.set .Ld1_s5, 21; .set .Ld1_x21, 21
.set .Ld1_s6, 22; .set .Ld1_x22, 22
.set .Ld1_s7, 23; .set .Ld1_x23, 23
.set .Ld1_s8, 24; .set .Ld1_x24, 24
.set .Ld1_s9, 25; .set .Ld1_x25, 25
.set .Ld1_s10, 26; .set .Ld1_x26, 26
.set .Ld1_s11, 27; .set .Ld1_x27, 27
.set .Ld1_t3, 28; .set .Ld1_x28, 28
.set .Ld1_t4, 29; .set .Ld1_x29, 29
.set .Ld1_t5, 30; .set .Ld1_x30, 30
.set .Ld1_t6, 31; .set .Ld1_x31, 31
.set .Ld1_0, 0
#endif

// vfadd: a + b
#define D1_ANY_VFADD(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfadd: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfadd: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfadd: vb must be a constant from 0 to 31"), 0x0000200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfadd(vd, va, vb) D1_ANY_VFADD(vd, va, vb, 0)
#define vfadd_m(vd, va, vb) D1_ANY_VFADD(vd, va, vb, 1)

// vfsub: a − b
#define D1_ANY_VFSUB(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfsub: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfsub: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfsub: vb must be a constant from 0 to 31"), 0x0200200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfsub(vd, va, vb) D1_ANY_VFSUB(vd, va, vb, 0)
#define vfsub_m(vd, va, vb) D1_ANY_VFSUB(vd, va, vb, 1)

// vfmul: a × b
#define D1_ANY_VFMUL(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfmul: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfmul: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfmul: vb must be a constant from 0 to 31"), 0x0400200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfmul(vd, va, vb) D1_ANY_VFMUL(vd, va, vb, 0)
#define vfmul_m(vd, va, vb) D1_ANY_VFMUL(vd, va, vb, 1)

// vfmadd: a × b + d, rounded once
#define D1_ANY_VFMADD(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfmadd: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfmadd: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfmadd: vb must be a constant from 0 to 31"), 0x0600200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfmadd(vd, va, vb) D1_ANY_VFMADD(vd, va, vb, 0)
#define vfmadd_m(vd, va, vb) D1_ANY_VFMADD(vd, va, vb, 1)

// vfnmadd: −(a × b) + d, rounded once
#define D1_ANY_VFNMADD(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfnmadd: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfnmadd: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfnmadd: vb must be a constant from 0 to 31"), 0x0800200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfnmadd(vd, va, vb) D1_ANY_VFNMADD(vd, va, vb, 0)
#define vfnmadd_m(vd, va, vb) D1_ANY_VFNMADD(vd, va, vb, 1)

// vfhorner: d × a + b, rounded once
#define D1_ANY_VFHORNER(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfhorner: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfhorner: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfhorner: vb must be a constant from 0 to 31"), 0x0a00200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfhorner(vd, va, vb) D1_ANY_VFHORNER(vd, va, vb, 0)
#define vfhorner_m(vd, va, vb) D1_ANY_VFHORNER(vd, va, vb, 1)

// vfmin: The lesser
#define D1_ANY_VFMIN(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfmin: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfmin: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfmin: vb must be a constant from 0 to 31"), 0x0c00200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfmin(vd, va, vb) D1_ANY_VFMIN(vd, va, vb, 0)
#define vfmin_m(vd, va, vb) D1_ANY_VFMIN(vd, va, vb, 1)

// vfmax: The greater
#define D1_ANY_VFMAX(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfmax: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfmax: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfmax: vb must be a constant from 0 to 31"), 0x0e00200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfmax(vd, va, vb) D1_ANY_VFMAX(vd, va, vb, 0)
#define vfmax_m(vd, va, vb) D1_ANY_VFMAX(vd, va, vb, 1)

// vfeq: All ones if a = b, or else 0
#define D1_ANY_VFEQ(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfeq: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfeq: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfeq: vb must be a constant from 0 to 31"), 0x1000200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfeq(vd, va, vb) D1_ANY_VFEQ(vd, va, vb, 0)
#define vfeq_m(vd, va, vb) D1_ANY_VFEQ(vd, va, vb, 1)

// vflt: All ones if a < b, or else 0
#define D1_ANY_VFLT(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vflt: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vflt: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vflt: vb must be a constant from 0 to 31"), 0x1200200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vflt(vd, va, vb) D1_ANY_VFLT(vd, va, vb, 0)
#define vflt_m(vd, va, vb) D1_ANY_VFLT(vd, va, vb, 1)

// vfle: All ones if a ≤ b, or else 0
#define D1_ANY_VFLE(vd, va, vb, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfle: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfle: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vfle: vb must be a constant from 0 to 31"), 0x1400200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(masked, 14))
#define vfle(vd, va, vb) D1_ANY_VFLE(vd, va, vb, 0)
#define vfle_m(vd, va, vb) D1_ANY_VFLE(vd, va, vb, 1)

// vfredsum: The sum of a's 16 elements, in every element
#define vfredsum(vd, va) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfredsum: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfredsum: va must be a constant from 0 to 31"), 0x1800200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15))

// vfredmin: The least of them, in every element
#define vfredmin(vd, va) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfredmin: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfredmin: va must be a constant from 0 to 31"), 0x1a00200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15))

// vfredmax: The greatest of them, in every element
#define vfredmax(vd, va) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vfredmax: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vfredmax: va must be a constant from 0 to 31"), 0x1c00200b | D1_PLACE(vd, 7) | D1_PLACE(va, 15))

// vadd: a + b, wrapping
#define D1_ANY_VADD(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vadd: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vadd: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vadd: vb must be a constant from 0 to 31"), 0x2000000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vadd_8(vd, va, vb) D1_ANY_VADD(vd, va, vb, 0, 0)
#define vadd_8_m(vd, va, vb) D1_ANY_VADD(vd, va, vb, 0, 1)
#define vadd_16(vd, va, vb) D1_ANY_VADD(vd, va, vb, 1, 0)
#define vadd_16_m(vd, va, vb) D1_ANY_VADD(vd, va, vb, 1, 1)
#define vadd_32(vd, va, vb) D1_ANY_VADD(vd, va, vb, 2, 0)
#define vadd_32_m(vd, va, vb) D1_ANY_VADD(vd, va, vb, 2, 1)
#define vadd_64(vd, va, vb) D1_ANY_VADD(vd, va, vb, 3, 0)
#define vadd_64_m(vd, va, vb) D1_ANY_VADD(vd, va, vb, 3, 1)

// vsub: a − b, wrapping
#define D1_ANY_VSUB(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vsub: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vsub: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vsub: vb must be a constant from 0 to 31"), 0x2200000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vsub_8(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 0, 0)
#define vsub_8_m(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 0, 1)
#define vsub_16(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 1, 0)
#define vsub_16_m(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 1, 1)
#define vsub_32(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 2, 0)
#define vsub_32_m(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 2, 1)
#define vsub_64(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 3, 0)
#define vsub_64_m(vd, va, vb) D1_ANY_VSUB(vd, va, vb, 3, 1)

// vmul: The low half of a × b
#define D1_ANY_VMUL(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vmul: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vmul: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vmul: vb must be a constant from 0 to 31"), 0x2400000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vmul_8(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 0, 0)
#define vmul_8_m(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 0, 1)
#define vmul_16(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 1, 0)
#define vmul_16_m(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 1, 1)
#define vmul_32(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 2, 0)
#define vmul_32_m(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 2, 1)
#define vmul_64(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 3, 0)
#define vmul_64_m(vd, va, vb) D1_ANY_VMUL(vd, va, vb, 3, 1)

// vmin: The lesser, signed
#define D1_ANY_VMIN(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vmin: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vmin: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vmin: vb must be a constant from 0 to 31"), 0x2600000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vmin_8(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 0, 0)
#define vmin_8_m(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 0, 1)
#define vmin_16(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 1, 0)
#define vmin_16_m(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 1, 1)
#define vmin_32(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 2, 0)
#define vmin_32_m(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 2, 1)
#define vmin_64(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 3, 0)
#define vmin_64_m(vd, va, vb) D1_ANY_VMIN(vd, va, vb, 3, 1)

// vminu: The lesser, unsigned
#define D1_ANY_VMINU(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vminu: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vminu: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vminu: vb must be a constant from 0 to 31"), 0x2800000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vminu_8(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 0, 0)
#define vminu_8_m(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 0, 1)
#define vminu_16(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 1, 0)
#define vminu_16_m(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 1, 1)
#define vminu_32(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 2, 0)
#define vminu_32_m(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 2, 1)
#define vminu_64(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 3, 0)
#define vminu_64_m(vd, va, vb) D1_ANY_VMINU(vd, va, vb, 3, 1)

// vmax: The greater, signed
#define D1_ANY_VMAX(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vmax: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vmax: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vmax: vb must be a constant from 0 to 31"), 0x2a00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vmax_8(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 0, 0)
#define vmax_8_m(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 0, 1)
#define vmax_16(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 1, 0)
#define vmax_16_m(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 1, 1)
#define vmax_32(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 2, 0)
#define vmax_32_m(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 2, 1)
#define vmax_64(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 3, 0)
#define vmax_64_m(vd, va, vb) D1_ANY_VMAX(vd, va, vb, 3, 1)

// vmaxu: The greater, unsigned
#define D1_ANY_VMAXU(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vmaxu: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vmaxu: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vmaxu: vb must be a constant from 0 to 31"), 0x2c00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vmaxu_8(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 0, 0)
#define vmaxu_8_m(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 0, 1)
#define vmaxu_16(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 1, 0)
#define vmaxu_16_m(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 1, 1)
#define vmaxu_32(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 2, 0)
#define vmaxu_32_m(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 2, 1)
#define vmaxu_64(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 3, 0)
#define vmaxu_64_m(vd, va, vb) D1_ANY_VMAXU(vd, va, vb, 3, 1)

// veq: All ones if a = b, or else 0
#define D1_ANY_VEQ(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "veq: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "veq: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "veq: vb must be a constant from 0 to 31"), 0x2e00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define veq_8(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 0, 0)
#define veq_8_m(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 0, 1)
#define veq_16(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 1, 0)
#define veq_16_m(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 1, 1)
#define veq_32(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 2, 0)
#define veq_32_m(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 2, 1)
#define veq_64(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 3, 0)
#define veq_64_m(vd, va, vb) D1_ANY_VEQ(vd, va, vb, 3, 1)

// vlt: All ones if a < b, signed, or else 0
#define D1_ANY_VLT(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vlt: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vlt: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vlt: vb must be a constant from 0 to 31"), 0x3000000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vlt_8(vd, va, vb) D1_ANY_VLT(vd, va, vb, 0, 0)
#define vlt_8_m(vd, va, vb) D1_ANY_VLT(vd, va, vb, 0, 1)
#define vlt_16(vd, va, vb) D1_ANY_VLT(vd, va, vb, 1, 0)
#define vlt_16_m(vd, va, vb) D1_ANY_VLT(vd, va, vb, 1, 1)
#define vlt_32(vd, va, vb) D1_ANY_VLT(vd, va, vb, 2, 0)
#define vlt_32_m(vd, va, vb) D1_ANY_VLT(vd, va, vb, 2, 1)
#define vlt_64(vd, va, vb) D1_ANY_VLT(vd, va, vb, 3, 0)
#define vlt_64_m(vd, va, vb) D1_ANY_VLT(vd, va, vb, 3, 1)

// vltu: All ones if a < b, unsigned, or else 0
#define D1_ANY_VLTU(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vltu: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vltu: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vltu: vb must be a constant from 0 to 31"), 0x3200000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vltu_8(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 0, 0)
#define vltu_8_m(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 0, 1)
#define vltu_16(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 1, 0)
#define vltu_16_m(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 1, 1)
#define vltu_32(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 2, 0)
#define vltu_32_m(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 2, 1)
#define vltu_64(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 3, 0)
#define vltu_64_m(vd, va, vb) D1_ANY_VLTU(vd, va, vb, 3, 1)

// vand: a and b
#define D1_ANY_VAND(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vand: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vand: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vand: vb must be a constant from 0 to 31"), 0x3400000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vand_8(vd, va, vb) D1_ANY_VAND(vd, va, vb, 0, 0)
#define vand_8_m(vd, va, vb) D1_ANY_VAND(vd, va, vb, 0, 1)
#define vand_16(vd, va, vb) D1_ANY_VAND(vd, va, vb, 1, 0)
#define vand_16_m(vd, va, vb) D1_ANY_VAND(vd, va, vb, 1, 1)
#define vand_32(vd, va, vb) D1_ANY_VAND(vd, va, vb, 2, 0)
#define vand_32_m(vd, va, vb) D1_ANY_VAND(vd, va, vb, 2, 1)
#define vand_64(vd, va, vb) D1_ANY_VAND(vd, va, vb, 3, 0)
#define vand_64_m(vd, va, vb) D1_ANY_VAND(vd, va, vb, 3, 1)

// vor: a or b
#define D1_ANY_VOR(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vor: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vor: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vor: vb must be a constant from 0 to 31"), 0x3600000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vor_8(vd, va, vb) D1_ANY_VOR(vd, va, vb, 0, 0)
#define vor_8_m(vd, va, vb) D1_ANY_VOR(vd, va, vb, 0, 1)
#define vor_16(vd, va, vb) D1_ANY_VOR(vd, va, vb, 1, 0)
#define vor_16_m(vd, va, vb) D1_ANY_VOR(vd, va, vb, 1, 1)
#define vor_32(vd, va, vb) D1_ANY_VOR(vd, va, vb, 2, 0)
#define vor_32_m(vd, va, vb) D1_ANY_VOR(vd, va, vb, 2, 1)
#define vor_64(vd, va, vb) D1_ANY_VOR(vd, va, vb, 3, 0)
#define vor_64_m(vd, va, vb) D1_ANY_VOR(vd, va, vb, 3, 1)

// vxor: a exclusive-or b
#define D1_ANY_VXOR(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vxor: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vxor: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vxor: vb must be a constant from 0 to 31"), 0x3800000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vxor_8(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 0, 0)
#define vxor_8_m(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 0, 1)
#define vxor_16(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 1, 0)
#define vxor_16_m(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 1, 1)
#define vxor_32(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 2, 0)
#define vxor_32_m(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 2, 1)
#define vxor_64(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 3, 0)
#define vxor_64_m(vd, va, vb) D1_ANY_VXOR(vd, va, vb, 3, 1)

// vandn: a and not b
#define D1_ANY_VANDN(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vandn: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vandn: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vandn: vb must be a constant from 0 to 31"), 0x3a00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vandn_8(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 0, 0)
#define vandn_8_m(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 0, 1)
#define vandn_16(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 1, 0)
#define vandn_16_m(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 1, 1)
#define vandn_32(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 2, 0)
#define vandn_32_m(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 2, 1)
#define vandn_64(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 3, 0)
#define vandn_64_m(vd, va, vb) D1_ANY_VANDN(vd, va, vb, 3, 1)

// vselect: Bit by bit, a where d is 1 and b where it is 0
#define D1_ANY_VSELECT(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vselect: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vselect: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vselect: vb must be a constant from 0 to 31"), 0x3c00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vselect_8(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 0, 0)
#define vselect_8_m(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 0, 1)
#define vselect_16(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 1, 0)
#define vselect_16_m(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 1, 1)
#define vselect_32(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 2, 0)
#define vselect_32_m(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 2, 1)
#define vselect_64(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 3, 0)
#define vselect_64_m(vd, va, vb) D1_ANY_VSELECT(vd, va, vb, 3, 1)

// vsll: a shifted left by b, modulo its bits
#define D1_ANY_VSLL(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vsll: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vsll: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vsll: vb must be a constant from 0 to 31"), 0x4000000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vsll_8(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 0, 0)
#define vsll_8_m(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 0, 1)
#define vsll_16(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 1, 0)
#define vsll_16_m(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 1, 1)
#define vsll_32(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 2, 0)
#define vsll_32_m(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 2, 1)
#define vsll_64(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 3, 0)
#define vsll_64_m(vd, va, vb) D1_ANY_VSLL(vd, va, vb, 3, 1)

// vsrl: a shifted right by b, modulo its bits
#define D1_ANY_VSRL(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vsrl: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vsrl: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vsrl: vb must be a constant from 0 to 31"), 0x4200000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vsrl_8(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 0, 0)
#define vsrl_8_m(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 0, 1)
#define vsrl_16(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 1, 0)
#define vsrl_16_m(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 1, 1)
#define vsrl_32(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 2, 0)
#define vsrl_32_m(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 2, 1)
#define vsrl_64(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 3, 0)
#define vsrl_64_m(vd, va, vb) D1_ANY_VSRL(vd, va, vb, 3, 1)

// vsra: The same, keeping the sign
#define D1_ANY_VSRA(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vsra: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vsra: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vsra: vb must be a constant from 0 to 31"), 0x4400000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vsra_8(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 0, 0)
#define vsra_8_m(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 0, 1)
#define vsra_16(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 1, 0)
#define vsra_16_m(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 1, 1)
#define vsra_32(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 2, 0)
#define vsra_32_m(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 2, 1)
#define vsra_64(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 3, 0)
#define vsra_64_m(vd, va, vb) D1_ANY_VSRA(vd, va, vb, 3, 1)

// vshuffle: Element i is a[b[i] mod n]
#define D1_ANY_VSHUFFLE(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vshuffle: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vshuffle: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vshuffle: vb must be a constant from 0 to 31"), 0x6000000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vshuffle_8(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 0, 0)
#define vshuffle_8_m(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 0, 1)
#define vshuffle_16(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 1, 0)
#define vshuffle_16_m(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 1, 1)
#define vshuffle_32(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 2, 0)
#define vshuffle_32_m(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 2, 1)
#define vshuffle_64(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 3, 0)
#define vshuffle_64_m(vd, va, vb) D1_ANY_VSHUFFLE(vd, va, vb, 3, 1)

// vziplo: a[0], b[0], a[1], b[1] and so on
#define D1_ANY_VZIPLO(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vziplo: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vziplo: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vziplo: vb must be a constant from 0 to 31"), 0x6600000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vziplo_8(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 0, 0)
#define vziplo_8_m(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 0, 1)
#define vziplo_16(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 1, 0)
#define vziplo_16_m(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 1, 1)
#define vziplo_32(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 2, 0)
#define vziplo_32_m(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 2, 1)
#define vziplo_64(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 3, 0)
#define vziplo_64_m(vd, va, vb) D1_ANY_VZIPLO(vd, va, vb, 3, 1)

// vziphi: a[n/2], b[n/2], a[n/2 + 1] and so on
#define D1_ANY_VZIPHI(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vziphi: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vziphi: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vziphi: vb must be a constant from 0 to 31"), 0x6800000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vziphi_8(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 0, 0)
#define vziphi_8_m(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 0, 1)
#define vziphi_16(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 1, 0)
#define vziphi_16_m(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 1, 1)
#define vziphi_32(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 2, 0)
#define vziphi_32_m(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 2, 1)
#define vziphi_64(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 3, 0)
#define vziphi_64_m(vd, va, vb) D1_ANY_VZIPHI(vd, va, vb, 3, 1)

// vevens: a's even elements, then b's
#define D1_ANY_VEVENS(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vevens: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vevens: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vevens: vb must be a constant from 0 to 31"), 0x6a00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vevens_8(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 0, 0)
#define vevens_8_m(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 0, 1)
#define vevens_16(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 1, 0)
#define vevens_16_m(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 1, 1)
#define vevens_32(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 2, 0)
#define vevens_32_m(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 2, 1)
#define vevens_64(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 3, 0)
#define vevens_64_m(vd, va, vb) D1_ANY_VEVENS(vd, va, vb, 3, 1)

// vodds: a's odd elements, then b's
#define D1_ANY_VODDS(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vodds: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vodds: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vodds: vb must be a constant from 0 to 31"), 0x6c00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vodds_8(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 0, 0)
#define vodds_8_m(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 0, 1)
#define vodds_16(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 1, 0)
#define vodds_16_m(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 1, 1)
#define vodds_32(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 2, 0)
#define vodds_32_m(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 2, 1)
#define vodds_64(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 3, 0)
#define vodds_64_m(vd, va, vb) D1_ANY_VODDS(vd, va, vb, 3, 1)

// vjoinlo: a's low 32 bytes, then b's
#define D1_ANY_VJOINLO(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vjoinlo: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vjoinlo: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vjoinlo: vb must be a constant from 0 to 31"), 0x6e00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vjoinlo_8(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 0, 0)
#define vjoinlo_8_m(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 0, 1)
#define vjoinlo_16(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 1, 0)
#define vjoinlo_16_m(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 1, 1)
#define vjoinlo_32(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 2, 0)
#define vjoinlo_32_m(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 2, 1)
#define vjoinlo_64(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 3, 0)
#define vjoinlo_64_m(vd, va, vb) D1_ANY_VJOINLO(vd, va, vb, 3, 1)

// vjoinhi: a's high 32 bytes, then b's
#define D1_ANY_VJOINHI(vd, va, vb, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vjoinhi: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vjoinhi: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vjoinhi: vb must be a constant from 0 to 31"), 0x7000000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vjoinhi_8(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 0, 0)
#define vjoinhi_8_m(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 0, 1)
#define vjoinhi_16(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 1, 0)
#define vjoinhi_16_m(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 1, 1)
#define vjoinhi_32(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 2, 0)
#define vjoinhi_32_m(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 2, 1)
#define vjoinhi_64(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 3, 0)
#define vjoinhi_64_m(vd, va, vb) D1_ANY_VJOINHI(vd, va, vb, 3, 1)

// vslli: a shifted left by `amount`, modulo its bits
#define D1_ANY_VSLLI(vd, va, amount, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vslli: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vslli: va must be a constant from 0 to 31") \
  D1_CHECK(amount, 31, "vslli: amount must be a constant from 0 to 31"), 0x4800000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(amount, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vslli_8(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 0, 0)
#define vslli_8_m(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 0, 1)
#define vslli_16(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 1, 0)
#define vslli_16_m(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 1, 1)
#define vslli_32(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 2, 0)
#define vslli_32_m(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 2, 1)
#define vslli_64(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 3, 0)
#define vslli_64_m(vd, va, amount) D1_ANY_VSLLI(vd, va, amount, 3, 1)

// vsrli: a shifted right by `amount`, modulo its bits
#define D1_ANY_VSRLI(vd, va, amount, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vsrli: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vsrli: va must be a constant from 0 to 31") \
  D1_CHECK(amount, 31, "vsrli: amount must be a constant from 0 to 31"), 0x4a00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(amount, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vsrli_8(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 0, 0)
#define vsrli_8_m(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 0, 1)
#define vsrli_16(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 1, 0)
#define vsrli_16_m(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 1, 1)
#define vsrli_32(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 2, 0)
#define vsrli_32_m(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 2, 1)
#define vsrli_64(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 3, 0)
#define vsrli_64_m(vd, va, amount) D1_ANY_VSRLI(vd, va, amount, 3, 1)

// vsrai: The same, keeping the sign
#define D1_ANY_VSRAI(vd, va, amount, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vsrai: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vsrai: va must be a constant from 0 to 31") \
  D1_CHECK(amount, 31, "vsrai: amount must be a constant from 0 to 31"), 0x4c00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(amount, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vsrai_8(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 0, 0)
#define vsrai_8_m(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 0, 1)
#define vsrai_16(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 1, 0)
#define vsrai_16_m(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 1, 1)
#define vsrai_32(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 2, 0)
#define vsrai_32_m(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 2, 1)
#define vsrai_64(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 3, 0)
#define vsrai_64_m(vd, va, amount) D1_ANY_VSRAI(vd, va, amount, 3, 1)

// vlane: a[amount mod n], in every element
#define D1_ANY_VLANE(vd, va, amount, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vlane: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vlane: va must be a constant from 0 to 31") \
  D1_CHECK(amount, 31, "vlane: amount must be a constant from 0 to 31"), 0x6200000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(amount, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vlane_8(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 0, 0)
#define vlane_8_m(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 0, 1)
#define vlane_16(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 1, 0)
#define vlane_16_m(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 1, 1)
#define vlane_32(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 2, 0)
#define vlane_32_m(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 2, 1)
#define vlane_64(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 3, 0)
#define vlane_64_m(vd, va, amount) D1_ANY_VLANE(vd, va, amount, 3, 1)

// vmove: a
#define D1_ANY_VMOVE(vd, va, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vmove: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vmove: va must be a constant from 0 to 31"), 0x3e00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vmove_8(vd, va) D1_ANY_VMOVE(vd, va, 0, 0)
#define vmove_8_m(vd, va) D1_ANY_VMOVE(vd, va, 0, 1)
#define vmove_16(vd, va) D1_ANY_VMOVE(vd, va, 1, 0)
#define vmove_16_m(vd, va) D1_ANY_VMOVE(vd, va, 1, 1)
#define vmove_32(vd, va) D1_ANY_VMOVE(vd, va, 2, 0)
#define vmove_32_m(vd, va) D1_ANY_VMOVE(vd, va, 2, 1)
#define vmove_64(vd, va) D1_ANY_VMOVE(vd, va, 3, 0)
#define vmove_64_m(vd, va) D1_ANY_VMOVE(vd, va, 3, 1)

// vtranspose: Transposes a row-major 8×8 of 8 bits, 4×8 of 16, 4×4 of 32 or 2×4 of 64
#define D1_ANY_VTRANSPOSE(vd, va, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vtranspose: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vtranspose: va must be a constant from 0 to 31"), 0x6400000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define vtranspose_8(vd, va) D1_ANY_VTRANSPOSE(vd, va, 0, 0)
#define vtranspose_8_m(vd, va) D1_ANY_VTRANSPOSE(vd, va, 0, 1)
#define vtranspose_16(vd, va) D1_ANY_VTRANSPOSE(vd, va, 1, 0)
#define vtranspose_16_m(vd, va) D1_ANY_VTRANSPOSE(vd, va, 1, 1)
#define vtranspose_32(vd, va) D1_ANY_VTRANSPOSE(vd, va, 2, 0)
#define vtranspose_32_m(vd, va) D1_ANY_VTRANSPOSE(vd, va, 2, 1)
#define vtranspose_64(vd, va) D1_ANY_VTRANSPOSE(vd, va, 3, 0)
#define vtranspose_64_m(vd, va) D1_ANY_VTRANSPOSE(vd, va, 3, 1)

// vitof: a's first signed integers as FP32
#define D1_ANY_VITOF(vd, va, size) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vitof: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vitof: va must be a constant from 0 to 31"), 0x5000000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12))
#define vitof_8(vd, va) D1_ANY_VITOF(vd, va, 0)
#define vitof_16(vd, va) D1_ANY_VITOF(vd, va, 1)
#define vitof_32(vd, va) D1_ANY_VITOF(vd, va, 2)
#define vitof_64(vd, va) D1_ANY_VITOF(vd, va, 3)

// vutof: a's first unsigned integers as FP32
#define D1_ANY_VUTOF(vd, va, size) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vutof: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vutof: va must be a constant from 0 to 31"), 0x5200000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12))
#define vutof_8(vd, va) D1_ANY_VUTOF(vd, va, 0)
#define vutof_16(vd, va) D1_ANY_VUTOF(vd, va, 1)
#define vutof_32(vd, va) D1_ANY_VUTOF(vd, va, 2)
#define vutof_64(vd, va) D1_ANY_VUTOF(vd, va, 3)

// vftoi: a's FP32 values as the nearest signed integers
#define D1_ANY_VFTOI(vd, va, size) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vftoi: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vftoi: va must be a constant from 0 to 31"), 0x5800000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12))
#define vftoi_8(vd, va) D1_ANY_VFTOI(vd, va, 0)
#define vftoi_16(vd, va) D1_ANY_VFTOI(vd, va, 1)
#define vftoi_32(vd, va) D1_ANY_VFTOI(vd, va, 2)
#define vftoi_64(vd, va) D1_ANY_VFTOI(vd, va, 3)

// vftou: a's FP32 values as the nearest unsigned integers
#define D1_ANY_VFTOU(vd, va, size) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vftou: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vftou: va must be a constant from 0 to 31"), 0x5a00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12))
#define vftou_8(vd, va) D1_ANY_VFTOU(vd, va, 0)
#define vftou_16(vd, va) D1_ANY_VFTOU(vd, va, 1)
#define vftou_32(vd, va) D1_ANY_VFTOU(vd, va, 2)
#define vftou_64(vd, va) D1_ANY_VFTOU(vd, va, 3)

// vftoiz: a's FP32 values as signed integers, rounded towards 0
#define D1_ANY_VFTOIZ(vd, va, size) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vftoiz: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vftoiz: va must be a constant from 0 to 31"), 0x5c00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12))
#define vftoiz_8(vd, va) D1_ANY_VFTOIZ(vd, va, 0)
#define vftoiz_16(vd, va) D1_ANY_VFTOIZ(vd, va, 1)
#define vftoiz_32(vd, va) D1_ANY_VFTOIZ(vd, va, 2)
#define vftoiz_64(vd, va) D1_ANY_VFTOIZ(vd, va, 3)

// vftouz: a's FP32 values as unsigned integers, rounded towards 0
#define D1_ANY_VFTOUZ(vd, va, size) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "vftouz: vd must be a constant from 0 to 31") \
  D1_CHECK(va, 31, "vftouz: va must be a constant from 0 to 31"), 0x5e00000b | D1_PLACE(vd, 7) | D1_PLACE(va, 15) | D1_PLACE(size, 12))
#define vftouz_8(vd, va) D1_ANY_VFTOUZ(vd, va, 0)
#define vftouz_16(vd, va) D1_ANY_VFTOUZ(vd, va, 1)
#define vftouz_32(vd, va) D1_ANY_VFTOUZ(vd, va, 2)
#define vftouz_64(vd, va) D1_ANY_VFTOUZ(vd, va, 3)

// viota: Element i is i
#define D1_ANY_VIOTA(vd, size, masked) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "viota: vd must be a constant from 0 to 31"), 0x7200000b | D1_PLACE(vd, 7) | D1_PLACE(size, 12) | D1_PLACE(masked, 14))
#define viota_8(vd) D1_ANY_VIOTA(vd, 0, 0)
#define viota_8_m(vd) D1_ANY_VIOTA(vd, 0, 1)
#define viota_16(vd) D1_ANY_VIOTA(vd, 1, 0)
#define viota_16_m(vd) D1_ANY_VIOTA(vd, 1, 1)
#define viota_32(vd) D1_ANY_VIOTA(vd, 2, 0)
#define viota_32_m(vd) D1_ANY_VIOTA(vd, 2, 1)
#define viota_64(vd) D1_ANY_VIOTA(vd, 3, 0)
#define viota_64_m(vd) D1_ANY_VIOTA(vd, 3, 1)

// vsplat: rs1's low bits, in every element
#define D1_ANY_VSPLAT(vd, rs1, size, masked) D1_CUSTOM_1( \
  D1_CHECK(vd, 31, "vsplat: vd must be a constant from 0 to 31"), 0x7400002b | D1_PLACE(vd, 7) | D1_PLACE(size, 12) | D1_PLACE(masked, 14), , rs1)
#define vsplat_8(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 0, 0)
#define vsplat_8_m(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 0, 1)
#define vsplat_16(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 1, 0)
#define vsplat_16_m(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 1, 1)
#define vsplat_32(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 2, 0)
#define vsplat_32_m(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 2, 1)
#define vsplat_64(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 3, 0)
#define vsplat_64_m(vd, rs1) D1_ANY_VSPLAT(vd, rs1, 3, 1)

// vload: Loads consecutive elements from address rs1
#define D1_ANY_VLOAD(vd, rs1, lines, size, masked) D1_CUSTOM_1( \
  D1_CHECK(vd, 31, "vload: vd must be a constant from 0 to 31") \
  D1_CHECK(lines, 31, "vload: lines must be a constant from 0 to 31"), 0x8000002b | D1_PLACE(vd, 7) | D1_PLACE(lines, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14), "memory", rs1)
#define vload_8(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 0, 0)
#define vload_8_m(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 0, 1)
#define vload_16(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 1, 0)
#define vload_16_m(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 1, 1)
#define vload_32(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 2, 0)
#define vload_32_m(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 2, 1)
#define vload_64(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 3, 0)
#define vload_64_m(vd, rs1, lines) D1_ANY_VLOAD(vd, rs1, lines, 3, 1)

// vloadf: As `vload`, for 16 FP32 values that are in `format` in memory
#define D1_ANY_VLOADF(vd, rs1, lines, format, masked) D1_CUSTOM_1( \
  D1_CHECK(vd, 31, "vloadf: vd must be a constant from 0 to 31") \
  D1_CHECK(lines, 31, "vloadf: lines must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "vloadf: format must be a constant from 0 to 15"), 0xa000002b | D1_PLACE(vd, 7) | D1_PLACE(lines, 20) | D1_PLACE(format, 25) | D1_PLACE(masked, 14), "memory", rs1)
#define vloadf(vd, rs1, lines, format) D1_ANY_VLOADF(vd, rs1, lines, format, 0)
#define vloadf_m(vd, rs1, lines, format) D1_ANY_VLOADF(vd, rs1, lines, format, 1)

// vstore: Stores consecutive elements at address rs1
#define D1_ANY_VSTORE(vs, rs1, lines, size, masked) D1_CUSTOM_1( \
  D1_CHECK(vs, 31, "vstore: vs must be a constant from 0 to 31") \
  D1_CHECK(lines, 31, "vstore: lines must be a constant from 0 to 31"), 0x8200002b | D1_PLACE(vs, 7) | D1_PLACE(lines, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14), "memory", rs1)
#define vstore_8(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 0, 0)
#define vstore_8_m(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 0, 1)
#define vstore_16(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 1, 0)
#define vstore_16_m(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 1, 1)
#define vstore_32(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 2, 0)
#define vstore_32_m(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 2, 1)
#define vstore_64(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 3, 0)
#define vstore_64_m(vs, rs1, lines) D1_ANY_VSTORE(vs, rs1, lines, 3, 1)

// vstoref: As `vstore`, for 16 FP32 values that are in `format` in memory
#define D1_ANY_VSTOREF(vs, rs1, lines, format, masked) D1_CUSTOM_1( \
  D1_CHECK(vs, 31, "vstoref: vs must be a constant from 0 to 31") \
  D1_CHECK(lines, 31, "vstoref: lines must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "vstoref: format must be a constant from 0 to 15"), 0xa000102b | D1_PLACE(vs, 7) | D1_PLACE(lines, 20) | D1_PLACE(format, 25) | D1_PLACE(masked, 14), "memory", rs1)
#define vstoref(vs, rs1, lines, format) D1_ANY_VSTOREF(vs, rs1, lines, format, 0)
#define vstoref_m(vs, rs1, lines, format) D1_ANY_VSTOREF(vs, rs1, lines, format, 1)

// vbroadcast: Loads one element into all
#define D1_ANY_VBROADCAST(vd, rs1, lines, size, masked) D1_CUSTOM_1( \
  D1_CHECK(vd, 31, "vbroadcast: vd must be a constant from 0 to 31") \
  D1_CHECK(lines, 31, "vbroadcast: lines must be a constant from 0 to 31"), 0x8400002b | D1_PLACE(vd, 7) | D1_PLACE(lines, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14), "memory", rs1)
#define vbroadcast_8(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 0, 0)
#define vbroadcast_8_m(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 0, 1)
#define vbroadcast_16(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 1, 0)
#define vbroadcast_16_m(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 1, 1)
#define vbroadcast_32(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 2, 0)
#define vbroadcast_32_m(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 2, 1)
#define vbroadcast_64(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 3, 0)
#define vbroadcast_64_m(vd, rs1, lines) D1_ANY_VBROADCAST(vd, rs1, lines, 3, 1)

// vbroadcastf: As `vbroadcast`, for 16 FP32 values that are in `format` in memory
#define D1_ANY_VBROADCASTF(vd, rs1, lines, format, masked) D1_CUSTOM_1( \
  D1_CHECK(vd, 31, "vbroadcastf: vd must be a constant from 0 to 31") \
  D1_CHECK(lines, 31, "vbroadcastf: lines must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "vbroadcastf: format must be a constant from 0 to 15"), 0xa000202b | D1_PLACE(vd, 7) | D1_PLACE(lines, 20) | D1_PLACE(format, 25) | D1_PLACE(masked, 14), "memory", rs1)
#define vbroadcastf(vd, rs1, lines, format) D1_ANY_VBROADCASTF(vd, rs1, lines, format, 0)
#define vbroadcastf_m(vd, rs1, lines, format) D1_ANY_VBROADCASTF(vd, rs1, lines, format, 1)

// vgather: Loads element i < 16 from rs1 + vb's 32-bit element i
#define D1_ANY_VGATHER(vd, rs1, vb, size, masked) D1_CUSTOM_1( \
  D1_CHECK(vd, 31, "vgather: vd must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vgather: vb must be a constant from 0 to 31"), 0x8600002b | D1_PLACE(vd, 7) | D1_PLACE(vb, 20) | D1_PLACE(size, 12) | D1_PLACE(masked, 14), "memory", rs1)
#define vgather_8(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 0, 0)
#define vgather_8_m(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 0, 1)
#define vgather_16(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 1, 0)
#define vgather_16_m(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 1, 1)
#define vgather_32(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 2, 0)
#define vgather_32_m(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 2, 1)
#define vgather_64(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 3, 0)
#define vgather_64_m(vd, rs1, vb) D1_ANY_VGATHER(vd, rs1, vb, 3, 1)

// vgatherf: As `vgather`, for 16 FP32 values that are in `format` in memory
#define D1_ANY_VGATHERF(vd, rs1, vb, format, masked) D1_CUSTOM_1( \
  D1_CHECK(vd, 31, "vgatherf: vd must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "vgatherf: vb must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "vgatherf: format must be a constant from 0 to 15"), 0xa000302b | D1_PLACE(vd, 7) | D1_PLACE(vb, 20) | D1_PLACE(format, 25) | D1_PLACE(masked, 14), "memory", rs1)
#define vgatherf(vd, rs1, vb, format) D1_ANY_VGATHERF(vd, rs1, vb, format, 0)
#define vgatherf_m(vd, rs1, vb, format) D1_ANY_VGATHERF(vd, rs1, vb, format, 1)

// vstrided: Loads element i from rs1 + i × rs2
#define D1_ANY_VSTRIDED(vd, rs1, rs2, size, masked) D1_CUSTOM_2( \
  D1_CHECK(vd, 31, "vstrided: vd must be a constant from 0 to 31"), 0x8000005b | D1_PLACE(vd, 7) | D1_PLACE(size, 12) | D1_PLACE(masked, 14), "memory", rs1, rs2)
#define vstrided_8(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 0, 0)
#define vstrided_8_m(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 0, 1)
#define vstrided_16(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 1, 0)
#define vstrided_16_m(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 1, 1)
#define vstrided_32(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 2, 0)
#define vstrided_32_m(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 2, 1)
#define vstrided_64(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 3, 0)
#define vstrided_64_m(vd, rs1, rs2) D1_ANY_VSTRIDED(vd, rs1, rs2, 3, 1)

// vstridedf: As `vstrided`, for 16 FP32 values that are in `format` in memory
#define D1_ANY_VSTRIDEDF(vd, rs1, rs2, format, masked) D1_CUSTOM_2( \
  D1_CHECK(vd, 31, "vstridedf: vd must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "vstridedf: format must be a constant from 0 to 15"), 0xa000005b | D1_PLACE(vd, 7) | D1_PLACE(format, 25) | D1_PLACE(masked, 14), "memory", rs1, rs2)
#define vstridedf(vd, rs1, rs2, format) D1_ANY_VSTRIDEDF(vd, rs1, rs2, format, 0)
#define vstridedf_m(vd, rs1, rs2, format) D1_ANY_VSTRIDEDF(vd, rs1, rs2, format, 1)

// vpadded: As `vload`, but zero outside the window. rs2 is x, y
#define D1_ANY_VPADDED(vd, rs1, rs2, size, masked) D1_CUSTOM_2( \
  D1_CHECK(vd, 31, "vpadded: vd must be a constant from 0 to 31"), 0x8200005b | D1_PLACE(vd, 7) | D1_PLACE(size, 12) | D1_PLACE(masked, 14), "memory", rs1, rs2)
#define vpadded_8(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 0, 0)
#define vpadded_8_m(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 0, 1)
#define vpadded_16(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 1, 0)
#define vpadded_16_m(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 1, 1)
#define vpadded_32(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 2, 0)
#define vpadded_32_m(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 2, 1)
#define vpadded_64(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 3, 0)
#define vpadded_64_m(vd, rs1, rs2) D1_ANY_VPADDED(vd, rs1, rs2, 3, 1)

// vpaddedf: As `vpadded`, for 16 FP32 values that are in `format` in memory
#define D1_ANY_VPADDEDF(vd, rs1, rs2, format, masked) D1_CUSTOM_2( \
  D1_CHECK(vd, 31, "vpaddedf: vd must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "vpaddedf: format must be a constant from 0 to 15"), 0xa000105b | D1_PLACE(vd, 7) | D1_PLACE(format, 25) | D1_PLACE(masked, 14), "memory", rs1, rs2)
#define vpaddedf(vd, rs1, rs2, format) D1_ANY_VPADDEDF(vd, rs1, rs2, format, 0)
#define vpaddedf_m(vd, rs1, rs2, format) D1_ANY_VPADDEDF(vd, rs1, rs2, format, 1)

// mma: C += A·B, where A is 16×4 and B is 4×16
#define mma(set, va, vb, format, format_b) D1_CUSTOM_0( \
  D1_CHECK(set, 7, "mma: set must be a constant from 0 to 7") \
  D1_CHECK(va, 31, "mma: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "mma: vb must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "mma: format must be a constant from 0 to 15") \
  D1_CHECK(format_b, 15, "mma: format_b must be a constant from 0 to 15"), 0x8000000b | D1_PLACE(set, 12) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(format, 25) | D1_PLACE(format_b, 7))

// mma_m: The same, in only the rows whose bits are set in the mask
#define mma_m(set, va, vb, format, format_b) D1_CUSTOM_0( \
  D1_CHECK(set, 7, "mma_m: set must be a constant from 0 to 7") \
  D1_CHECK(va, 31, "mma_m: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "mma_m: vb must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "mma_m: format must be a constant from 0 to 15") \
  D1_CHECK(format_b, 15, "mma_m: format_b must be a constant from 0 to 15"), 0x8000080b | D1_PLACE(set, 12) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(format, 25) | D1_PLACE(format_b, 7))

// mmul: C = A·B
#define mmul(set, va, vb, format, format_b) D1_CUSTOM_0( \
  D1_CHECK(set, 7, "mmul: set must be a constant from 0 to 7") \
  D1_CHECK(va, 31, "mmul: va must be a constant from 0 to 31") \
  D1_CHECK(vb, 31, "mmul: vb must be a constant from 0 to 31") \
  D1_CHECK(format, 15, "mmul: format must be a constant from 0 to 15") \
  D1_CHECK(format_b, 15, "mmul: format_b must be a constant from 0 to 15"), 0xa000000b | D1_PLACE(set, 12) | D1_PLACE(va, 15) | D1_PLACE(vb, 20) | D1_PLACE(format, 25) | D1_PLACE(format_b, 7))

// mget: Copies a row of C to vd
#define mget(vd, set, row) D1_CUSTOM_0( \
  D1_CHECK(vd, 31, "mget: vd must be a constant from 0 to 31") \
  D1_CHECK(set, 7, "mget: set must be a constant from 0 to 7") \
  D1_CHECK(row, 15, "mget: row must be a constant from 0 to 15"), 0xc000000b | D1_PLACE(vd, 7) | D1_PLACE(set, 12) | D1_PLACE(row, 25))

// mput: Copies va to a row of C
#define mput(set, row, va) D1_CUSTOM_0( \
  D1_CHECK(set, 7, "mput: set must be a constant from 0 to 7") \
  D1_CHECK(row, 15, "mput: row must be a constant from 0 to 15") \
  D1_CHECK(va, 31, "mput: va must be a constant from 0 to 31"), 0xe000000b | D1_PLACE(set, 12) | D1_PLACE(row, 25) | D1_PLACE(va, 15))

// mclear: C = +0
#define mclear(set) D1_CUSTOM_0( \
  D1_CHECK(set, 7, "mclear: set must be a constant from 0 to 7"), 0xe000080b | D1_PLACE(set, 12))

// mstore: Stores C at rs1 in `format`. rs2 is the stride in bytes, the rows and the columns
#define mstore(set, rs1, rs2, format) D1_CUSTOM_2( \
  D1_CHECK(set, 7, "mstore: set must be a constant from 0 to 7") \
  D1_CHECK(format, 15, "mstore: format must be a constant from 0 to 15"), 0xc000005b | D1_PLACE(set, 12) | D1_PLACE(format, 25), "memory", rs1, rs2)

// vmask: Sets the mask: bit i is for element i
#define vmask(rs1) D1_CUSTOM_1( \
  , 0xc000002b, , rs1)

// vlength: Sets the mask to the first rs1 elements
#define vlength(rs1) D1_CUSTOM_1( \
  , 0xc200002b, , rs1)

// vseed: Seeds stochastic rounding
#define vseed(rs1) D1_CUSTOM_1( \
  , 0xc400002b, , rs1)

// vwindow: Sets the window's width and height
#define vwindow(rs1) D1_CUSTOM_1( \
  , 0xc600002b, , rs1)

// vformat: Sets an entry's type, bias and rounding
#define vformat(format, rs1) D1_CUSTOM_1( \
  D1_CHECK(format, 15, "vformat: format must be a constant from 0 to 15"), 0xe000002b | D1_PLACE(format, 25), , rs1)

// vread: Gives vb's 64-bit element rs1 mod 8
#ifdef __ASSEMBLER__
#define vread(rd, vb, rs1) D1_CUSTOM_3( \
  D1_CHECK(vb, 31, "vread: vb must be a constant from 0 to 31"), 0x8000007b | D1_PLACE(vb, 20), rd, rs1)
#else
#define vread(vb, rs1) D1_CUSTOM_3( \
  D1_CHECK(vb, 31, "vread: vb must be a constant from 0 to 31"), 0x8000007b | D1_PLACE(vb, 20), rs1)
#endif

// vflags: Gives the flags, then clears those in rs1
#ifdef __ASSEMBLER__
#define vflags(rd, rs1) D1_CUSTOM_3( \
  , 0x8200007b, rd, rs1)
#else
#define vflags(rs1) D1_CUSTOM_3( \
  , 0x8200007b, rs1)
#endif

// dma_set: Holds the first half of a descriptor
#ifdef __ASSEMBLER__
#define d1_dma_set(rd, rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xe000007b, rd, rs1, rs2)
#else
#define d1_dma_set(rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xe000007b, rs1, rs2)
#endif

// dma_start: Takes the second half, and starts the transfer
#ifdef __ASSEMBLER__
#define d1_dma_start(rd, rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xe200007b, rd, rs1, rs2)
#else
#define d1_dma_start(rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xe200007b, rs1, rs2)
#endif

// dma_list: Starts the list of descriptors at address rs1
#ifdef __ASSEMBLER__
#define d1_dma_list(rd, rs1) D1_CUSTOM_3( \
  , 0xe400007b, rd, rs1)
#else
#define d1_dma_list(rs1) D1_CUSTOM_3( \
  , 0xe400007b, rs1)
#endif

// sem_take: Takes rs2 from semaphore rs1 and gives 1, or gives 0 and watches it
#ifdef __ASSEMBLER__
#define d1_sem_take(rd, rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xe600007b, rd, rs1, rs2)
#else
#define d1_sem_take(rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xe600007b, rs1, rs2)
#endif

// sem_read: Gives semaphore rs1
#ifdef __ASSEMBLER__
#define d1_sem_read(rd, rs1) D1_CUSTOM_3( \
  , 0xe800007b, rd, rs1)
#else
#define d1_sem_read(rs1) D1_CUSTOM_3( \
  , 0xe800007b, rs1)
#endif

// sem_add: Adds rs2 to this node's semaphore rs1
#ifdef __ASSEMBLER__
#define d1_sem_add(rd, rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xea00007b, rd, rs1, rs2)
#else
#define d1_sem_add(rs1, rs2) D1_CUSTOM_3_RS2( \
  , 0xea00007b, rs1, rs2)
#endif

// mesh_size: Gives the mesh's columns + 256 × its rows
#ifdef __ASSEMBLER__
#define d1_mesh_size(rd) D1_CUSTOM_3( \
  , 0xec00007b, rd, 0)
#else
#define d1_mesh_size() D1_CUSTOM_3( \
  , 0xec00007b, 0)
#endif

// dma_peers: Gives two rectangles that hold the other ends of its transfers, and empties them
#ifdef __ASSEMBLER__
#define d1_dma_peers(rd) D1_CUSTOM_3( \
  , 0xee00007b, rd, 0)
#else
#define d1_dma_peers() D1_CUSTOM_3( \
  , 0xee00007b, 0)
#endif

// dma_ports: Gives the DRAM ports that its transfers have used, which it forgets, and those that exist
#ifdef __ASSEMBLER__
#define d1_dma_ports(rd) D1_CUSTOM_3( \
  , 0xf000007b, rd, 0)
#else
#define d1_dma_ports() D1_CUSTOM_3( \
  , 0xf000007b, 0)
#endif
