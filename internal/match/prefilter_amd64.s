#include "textflag.h"

// FITS sets a register to the buckets that allow each of the 32 bytes at an offset.
#define FITS(offset, low, high, result) \
	VMOVDQU offset(SI)(AX*1), Y10; \
	VPSRLW  $4, Y10, Y11;          \
	VPAND   Y8, Y10, Y10;          \
	VPAND   Y8, Y11, Y11;          \
	VPSHUFB Y10, low, Y10;         \
	VPSHUFB Y11, high, Y11;        \
	VPAND   Y10, Y11, result

// func nextBlockAVX2(m *masks, text []byte) (skipped int, places uint32)
TEXT ·nextBlockAVX2(SB), NOSPLIT, $0-44
	MOVQ           m+0(FP), DI
	MOVQ           text_base+8(FP), SI
	MOVQ           text_len+16(FP), CX
	SUBQ           $35, CX // the last place from which a block and a window can be read
	VBROADCASTI128 (DI), Y0
	VBROADCASTI128 16(DI), Y1
	VBROADCASTI128 32(DI), Y2
	VBROADCASTI128 48(DI), Y3
	VBROADCASTI128 64(DI), Y4
	VBROADCASTI128 80(DI), Y5
	VBROADCASTI128 96(DI), Y6
	VBROADCASTI128 112(DI), Y7
	MOVL           $0x0f, AX
	VMOVD          AX, X8
	VPBROADCASTB   X8, Y8
	VPXOR          Y9, Y9, Y9
	XORQ           AX, AX
	XORL           BX, BX

block:
	CMPQ      AX, CX
	JGT       done
	FITS(0, Y0, Y1, Y12)
	FITS(1, Y2, Y3, Y13)
	FITS(2, Y4, Y5, Y14)
	VPAND     Y12, Y13, Y12
	FITS(3, Y6, Y7, Y13)
	VPAND     Y13, Y14, Y13
	VPAND     Y12, Y13, Y12
	VPCMPEQB  Y9, Y12, Y12
	VPMOVMSKB Y12, BX
	XORL      $-1, BX
	JNZ       done
	ADDQ      $32, AX
	JMP       block

done:
	VZEROUPPER
	MOVQ AX, skipped+32(FP)
	MOVL BX, places+40(FP)
	RET
