/* Puts the file OBJECT into the program, between the symbols NAME and NAME_END. */
	.section .rodata
	.global NAME, NAME_END
	.balign 8
NAME:
	.incbin OBJECT
NAME_END:
	.section .note.GNU-stack, "", @progbits
