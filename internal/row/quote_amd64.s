#include "textflag.h"

// FILL sets all sixteen bytes of a register from a word of eight equal ones.
#define FILL(word, register) \
	MOVQ       word, AX;     \
	MOVQ       AX, register; \
	PUNPCKLQDQ register, register

// STORE writes the eight bytes in the low half of a register, whose high half is
// backslashes, laid out by the low eight bits of the mask in R9.
#define STORE(register) \
	MOVBLZX R9, R10;              \
	POPCNTL R10, R11;             \
	SHLL    $4, R10;              \
	MOVOU   (R8)(R10*1), X2;      \
	PSHUFB  X2, register;         \
	MOVOU   register, (DI)(BX*1); \
	LEAQ    8(BX)(R11*1), BX

// func escapeByShuffling(out, text []byte, shuffles *[256][16]byte) (read, written int)
TEXT ·escapeByShuffling(SB), NOSPLIT, $0-72
	MOVQ out_base+0(FP), DI
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	MOVQ shuffles+48(FP), R8
	FILL($0x2222222222222222, X5) // quotes
	FILL($0x5c5c5c5c5c5c5c5c, X6) // backslashes
	FILL($0x1f1f1f1f1f1f1f1f, X7) // the last control character
	XORQ AX, AX                   // read
	XORQ BX, BX                   // written

block:
	LEAQ  16(AX), DX
	CMPQ  DX, CX
	JGT   done
	MOVOU (SI)(AX*1), X0

	// Stop at a control character: a byte that is its own minimum with 0x1f.
	MOVO     X0, X1
	PMINUB   X7, X1
	PCMPEQB  X0, X1
	PMOVMSKB X1, R9
	TESTL    R9, R9
	JNZ      done

	// R9 gets a bit for each quote and each backslash.
	MOVO     X0, X1
	MOVO     X0, X2
	PCMPEQB  X5, X1
	PCMPEQB  X6, X2
	POR      X2, X1
	PMOVMSKB X1, R9

	MOVO       X0, X1
	PUNPCKLQDQ X6, X0
	PUNPCKHQDQ X6, X1
	STORE(X0)
	SHRL       $8, R9
	STORE(X1)
	MOVQ       DX, AX
	JMP        block

done:
	MOVQ AX, read+56(FP)
	MOVQ BX, written+64(FP)
	RET
