/* One segment, which lies in memory as it does in the file. */
ENTRY(runtime_table)
PHDRS { all PT_LOAD FILEHDR PHDRS FLAGS(5); }
SECTIONS {
	. = SIZEOF_HEADERS;
	.text : { *(.text .text.* .rodata .rodata.*) } :all
	.data : { *(.data .data.* .bss .bss.* COMMON .rela.*) }
	/* A file that runs at any address must have these, but nothing reads them: that would take a relocation. */
	.dynamic : { *(.dynamic .dynsym .dynstr .hash .gnu.hash .got .got.plt) }
	/DISCARD/ : { *(.note.* .comment .eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "the runtime can have no variable, and no address among its constants")
