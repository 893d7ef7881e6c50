#include "textflag.h"

// PAIR sets a register from its low and high eight bytes.
#define PAIR(low, high, register) \
	MOVQ       low, AX;      \
	MOVQ       AX, register; \
	MOVQ       high, AX;     \
	MOVQ       AX, X0;       \
	PUNPCKLQDQ X0, register

// func mirrorByShuffling(dst, src []byte)
TEXT ·mirrorByShuffling(SB), NOSPLIT, $0-48
	MOVQ  dst_base+0(FP), DI
	MOVQ  src_base+24(FP), SI
	MOVQ  src_len+32(FP), CX
	PAIR($0x0f0f0f0f0f0f0f0f, $0x0f0f0f0f0f0f0f0f, X5)
	PAIR($0x0e060a020c040800, $0x0f070b030d050901, X6) // each four bits, mirrored
	MOVOU X6, X7
	PSLLQ $4, X7                                       // the same, in the high four
	XORQ  BX, BX
	JMP   test

block:
	MOVOU  (SI)(BX*1), X0
	MOVOU  X0, X1
	PSRLQ  $4, X1
	PAND   X5, X0
	PAND   X5, X1
	MOVOU  X7, X2
	MOVOU  X6, X3
	PSHUFB X0, X2
	PSHUFB X1, X3
	POR    X2, X3
	MOVOU  X3, (DI)(BX*1)
	ADDQ   $16, BX

test:
	CMPQ BX, CX
	JB   block
	RET
