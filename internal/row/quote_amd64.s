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

// func escapeByShuffling(out, text []byte, shuffles *[256][16]byte, stopAt uint64) (read, written int)
TEXT ·escapeByShuffling(SB), NOSPLIT, $0-80
	MOVQ out_base+0(FP), DI
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	MOVQ shuffles+48(FP), R8
	FILL($0x2222222222222222, X5) // quotes
	FILL($0x5c5c5c5c5c5c5c5c, X6) // backslashes
	FILL($0x1f1f1f1f1f1f1f1f, X7) // the last control character
	MOVQ stopAt+56(FP), X3
	PUNPCKLQDQ X3, X3
	PMOVMSKB X3, R12
	MOVL $0xffff, R13             // a bit for each byte of the block that is text
	XORQ AX, AX                   // read
	XORQ BX, BX                   // written

block:
	LEAQ  16(AX), DX
	CMPQ  DX, CX
	JGT   tail

load:
	MOVOU (SI)(AX*1), X0

	// Stop at a control character: a byte that is its own minimum with 0x1f.
	MOVO     X0, X1
	PMINUB   X7, X1
	PCMPEQB  X0, X1
	PMOVMSKB X1, R9
	PMOVMSKB X0, R10
	ANDL     R12, R10
	ORL      R10, R9
	TESTL    R13, R9
	JNZ      done

	// R9 gets a bit for each quote and each backslash.
	MOVO     X0, X1
	MOVO     X0, X2
	PCMPEQB  X5, X1
	PCMPEQB  X6, X2
	POR      X2, X1
	PMOVMSKB X1, R9
	ANDL     R13, R9

	MOVO       X0, X1
	PUNPCKLQDQ X6, X0
	PUNPCKHQDQ X6, X1
	STORE(X0)
	SHRL       $8, R9
	STORE(X1)
	MOVQ       DX, AX
	JMP        block

tail:
	// The last bytes are read as a whole block, unless that would cross into another page.
	CMPQ  AX, CX
	JGE   trim
	LEAQ  (SI)(AX*1), R9
	ANDL  $4095, R9
	CMPL  R9, $4080
	JHI   done
	SUBQ  AX, CX
	MOVL  $1, R13
	SHLL  CX, R13
	DECL  R13
	ADDQ  AX, CX
	JMP   load

trim:
	SUBQ CX, AX
	SUBQ AX, BX
	MOVQ CX, AX

done:
	MOVQ AX, read+64(FP)
	MOVQ BX, written+72(FP)
	RET
