#include "textflag.h"

// WORDS adds a word of each of four chunks to that chunk's CRC.
#define WORDS(at) \
	CRC32Q (at+0)(SI), AX;  \
	CRC32Q (at+48)(SI), R8; \
	CRC32Q (at+96)(SI), R9; \
	CRC32Q (at+144)(SI), R10

// HEADS takes the CRC of the first 32 bytes of four chunks. The first goes on from AX.
#define HEADS \
	XORL R8, R8;   \
	XORL R9, R9;   \
	XORL R10, R10; \
	WORDS(0);      \
	WORDS(8);      \
	WORDS(16);     \
	WORDS(24)

// REST adds a head's CRC to the other 16 bytes of its chunk, which then stand for all of it.
#define REST(chunk, crc, result) \
	MOVQ  crc, X4;                   \
	MOVOU (chunk*48+32)(SI), result; \
	PXOR  X4, result

// FOLD moves a sum ahead by the factors in X7, and adds what lies there.
#define FOLD(sum, there) \
	MOVOA     sum, X6;        \
	PCLMULQDQ $0x00, X7, sum; \
	PCLMULQDQ $0x11, X7, X6;  \
	PXOR      there, sum;     \
	PXOR      X6, sum

// func crc32cByFolding(b []byte, factors *[4]uint64) uint32
TEXT ·crc32cByFolding(SB), NOSPLIT, $0-36
	MOVQ b_base+0(FP), SI
	MOVQ b_len+8(FP), CX
	MOVQ factors+24(FP), DX
	MOVL $-1, AX
	CMPQ CX, $192
	JB   words
	HEADS
	REST(0, AX, X0)
	REST(1, R8, X1)
	REST(2, R9, X2)
	REST(3, R10, X3)
	MOVOU 16(DX), X7
	JMP  nextFour

four:
	HEADS
	REST(0, AX, X5)
	FOLD(X0, X5)
	REST(1, R8, X5)
	FOLD(X1, X5)
	REST(2, R9, X5)
	FOLD(X2, X5)
	REST(3, R10, X5)
	FOLD(X3, X5)

nextFour:
	XORL AX, AX
	ADDQ $192, SI
	SUBQ $192, CX
	CMPQ CX, $192
	JAE  four

	MOVOU  (DX), X7
	FOLD(X0, X1)
	FOLD(X0, X2)
	FOLD(X0, X3)
	MOVQ   X0, BX
	PEXTRQ $1, X0, DX
	CRC32Q BX, AX
	CRC32Q DX, AX
	JMP    words

word:
	CRC32Q (SI), AX
	ADDQ   $8, SI
	SUBQ   $8, CX

words:
	CMPQ   CX, $8
	JAE    word
	TESTB  $4, CX
	JZ     two
	CRC32L (SI), AX
	ADDQ   $4, SI

two:
	TESTB  $2, CX
	JZ     one
	CRC32W (SI), AX
	ADDQ   $2, SI

one:
	TESTB  $1, CX
	JZ     done
	CRC32B (SI), AX

done:
	NOTL AX
	MOVL AX, ret+32(FP)
	RET
