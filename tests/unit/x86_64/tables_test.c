// What lib/arch knows of each instruction, against Zydis: over whole libraries, and over the opcode maps, since
// compilers use only part of them.
#include "../unit.h"
#include "arch/accesses.h"
#include "arch/translate.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <unistd.h>

struct reference {
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct comparison {
	size_t instructions, disagreements;
	bool reported[ZYDIS_MNEMONIC_MAX_VALUE + 1];
};

enum {
	STATUS_FLAGS = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF |
		       ZYDIS_CPUFLAG_OF,
	ADDRESS = 0x400000,
};

static bool any_operand(const struct reference *ref, bool (*matches)(const ZydisDecodedOperand *))
{
	for (size_t i = 0; i < ref->insn.operand_count; i++)
		if (matches(&ref->operands[i]))
			return true;
	return false;
}

static bool is_stored_to(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

static bool is_relative_to_pc(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP);
}

static bool is_pc(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
	       ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_IP;
}

// Reading the selector is harmless, as the block pointer is the segment's base.
static bool touches_gs_base(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.segment == ZYDIS_REGISTER_GS;
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == ZYDIS_REGISTER_GS &&
	       operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

static bool is_r11(ZydisRegister reg)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) == ZYDIS_REGISTER_R11;
}

static bool touches_r11(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return is_r11(operand->mem.base) || is_r11(operand->mem.index);
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_r11(operand->reg.value);
}

static enum insn_flow expected_flow(const struct reference *ref)
{
	bool is_direct = ref->insn.raw.imm[0].is_relative;
	switch (ref->insn.mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
		return FLOW_SYSCALL;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_HALT;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return ref->insn.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? FLOW_INDIRECT_JUMP : FLOW_RETURN;
	case ZYDIS_MNEMONIC_XABORT: // These lead to the target of xbegin, which is the branch.
	case ZYDIS_MNEMONIC_XEND:
	case ZYDIS_MNEMONIC_RSM: // It faults, except in firmware.
		return FLOW_NEXT;
	default:
		break;
	}
	if (is_direct)
		return FLOW_BRANCH;
	// The kernel comes back to the next instruction, or sends a signal.
	bool enters_kernel = ref->insn.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
			     ref->insn.meta.category == ZYDIS_CATEGORY_SYSCALL ||
			     ref->insn.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED;
	return any_operand(ref, is_pc) && !enters_kernel ? FLOW_INDIRECT_JUMP : FLOW_NEXT;
}

static const char *decoding_fault(const struct insn *insn, const struct reference *ref)
{
	const ZydisDecodedInstruction *other = &ref->insn;
	ZyanU64 target = 0;
	if (other->raw.imm[0].is_relative)
		ZydisCalcAbsoluteAddress(other, ref->operands, insn->address, &target);
	if (insn->size != other->length)
		return "wrong length";
	if (insn->flow != expected_flow(ref))
		return "wrong flow";
	if (insn->target != target)
		return "wrong target";
	if (insn->operand_at != (other->attributes & ZYDIS_ATTRIB_HAS_MODRM ? other->raw.modrm.offset : 0))
		return "wrong place of ModRM";
	if (insn->relative_at != (any_operand(ref, is_relative_to_pc) ? other->raw.disp.offset : 0))
		return "wrong place of the distance from rip";
	if (insn->padding && other->mnemonic != ZYDIS_MNEMONIC_NOP && other->mnemonic != ZYDIS_MNEMONIC_INT3)
		return "taken for padding";
	return NULL;
}

static bool replaces_flags(const struct reference *ref)
{
	const ZydisAccessedFlags *flags = ref->insn.cpu_flags;
	for (size_t i = 0; i < ref->insn.operand_count; i++)
		if (ref->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    ref->operands[i].reg.value == ZYDIS_REGISTER_RFLAGS &&
		    !(ref->operands[i].actions & ZYDIS_OPERAND_ACTION_WRITE))
			return false; // Only under a condition, such as a count that is not 0.
	return ((flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & STATUS_FLAGS) == STATUS_FLAGS;
}

// The tables may err on the safe side, except in what is counted.
static const char *classifying_fault(const struct insn *insn, const struct reference *ref)
{
	const ZydisDecodedInstruction *other = &ref->insn;
	bool is_string =
		other->meta.category == ZYDIS_CATEGORY_STRINGOP || other->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
	bool has_rep = false;
	for (size_t i = 0; i < other->raw.prefix_count; i++)
		has_rep |= other->raw.prefixes[i].value == 0xf2 || other->raw.prefixes[i].value == 0xf3;
	bool uses_gs = any_operand(ref, touches_gs_base) || other->mnemonic == ZYDIS_MNEMONIC_RDGSBASE ||
		       other->mnemonic == ZYDIS_MNEMONIC_WRGSBASE;
	bool is_far = other->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
		      (insn->flow == FLOW_INDIRECT_JUMP && other->mnemonic != ZYDIS_MNEMONIC_JMP);
	if (other->cpu_flags->tested & STATUS_FLAGS && arch_flags_use(insn) != FLAGS_MAY_BE_READ)
		return "reads flags";
	if (arch_flags_use(insn) == FLAGS_REPLACED && !replaces_flags(ref))
		return "leaves some flags";
	if (insn->flow == FLOW_NEXT && any_operand(ref, is_stored_to) && !arch_may_store(insn))
		return "stores";
	if (arch_is_repeated(insn) != (is_string && has_rep))
		return "wrong about being repeated";
	if (uses_gs && !(other->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) && !arch_uses_block_pointer(insn))
		return "uses gs";
	if (any_operand(ref, touches_r11) && !(other->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) &&
	    !arch_names_trace_pointer(insn))
		return "uses r11";
	return is_far && arch_is_translatable(insn) ? "is far" : NULL;
}

// Those that Linux programs cannot run, that only one vendor's retired CPUs had, or that handle segments.
static bool is_exotic(const struct insn *insn, const ZydisDecodedInstruction *other)
{
	static const char *const sets[] = { "KNC", "XOP",     "TBM",	  "AMD3DNOW", "PADLOCK", "MPX",	   "VTX",
					    "CET", "KEYLOCK", "AMX_TILE", "SGX",      "SVM",	 "PT",	   "LWP",
					    "SNP", "UINTR",   "CLZERO",	  "ENQCMD",   "MOVDIR",	 "MONITOR" };
	static const char *const names[] = { "lgdt", "sgdt", "sidt", "smsw", "lss", "lfs", "lgs", "enter" };
	const char *set = ZydisISAExtGetString(other->meta.isa_ext);
	for (size_t i = 0; i < COUNT_OF(sets); i++)
		if (strncmp(set, sets[i], strlen(sets[i])) == 0)
			return true;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(ZydisMnemonicGetString(other->mnemonic), names[i]))
			return true;
	if (other->meta.isa_ext == ZYDIS_ISA_EXT_X87 && other->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE)
		return true;
	bool moves_segment = other->opcode_map == ZYDIS_OPCODE_MAP_0F && (other->opcode & 0xf6) == 0xa0;
	return other->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED || !arch_is_translatable(insn) || moves_segment ||
	       insn->flow == FLOW_HALT || other->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
	       other->meta.category == ZYDIS_CATEGORY_INTERRUPT || other->meta.category == ZYDIS_CATEGORY_SYSCALL;
}

static bool is_hint(const char *name)
{
	return strstr(name, "prefetch") || strstr(name, "erpf") || text_equal(name, "nop") || !strncmp(name, "cl", 2);
}

static uint8_t register_number(ZydisRegister reg)
{
	bool is_absent = reg == ZYDIS_REGISTER_NONE || ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_IP;
	return is_absent ? ACCESS_NO_REGISTER : (uint8_t)ZydisRegisterGetId(reg);
}

static bool lanes_match(const struct access *access, const struct reference *ref, const ZydisDecodedOperand *operand)
{
	if (operand->mem.type != ZYDIS_MEMOP_TYPE_VSIB)
		return !access->lanes;
	const char *name = ZydisMnemonicGetString(ref->insn.mnemonic);
	bool is_vex = ref->insn.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
	unsigned index_size = strstr(name, "erq") ? 8 : 4;
	return access->index_size == index_size && access->mask_is_vector == is_vex &&
	       access->lanes * GREATER(index_size, (unsigned)access->size) * 8 == ref->insn.avx.vector_length &&
	       access->mask == register_number(ref->operands[is_vex ? 2 : 1].reg.value);
}

static bool access_matches(const struct access *access, const struct insn *insn, const struct reference *ref,
			   const ZydisDecodedOperand *operand)
{
	const char *name = ZydisMnemonicGetString(ref->insn.mnemonic);
	bool is_store = !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ);
	bool is_hidden = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
	bool is_stack = is_hidden && operand->mem.segment == ZYDIS_REGISTER_SS;
	uint64_t displacement = (uint64_t)operand->mem.disp.value;
	uint64_t significant = access->is_narrow ? UINT32_MAX : UINT64_MAX;
	if (is_relative_to_pc(operand))
		displacement += insn->address + insn->size;
	if (is_stack && is_store)
		displacement -= operand->size / 8;
	if (!is_hidden && text_equal(name, "pop") && register_number(operand->mem.base) == 4)
		displacement += operand->size / 8;
	// Zydis gives the least size of the saved state, and has xsave read its header.
	bool is_state = !strncmp(name, "xsave", 5) || !strncmp(name, "xrstor", 6);
	bool has_size = access->size * 8 == operand->size || (text_equal(name, "movsxd") && operand->size == 16);
	return (is_state ? access->is_store == (name[1] == 's') : has_size && access->is_store == is_store) &&
	       access->base == register_number(operand->mem.base) &&
	       (text_equal(name, "xlat") || access->index == register_number(operand->mem.index)) &&
	       (access->index == ACCESS_NO_REGISTER || 1 << access->shift == operand->mem.scale) &&
	       !(((uint64_t)access->displacement ^ displacement) & significant) &&
	       access->is_thread_local == (operand->mem.segment == ZYDIS_REGISTER_FS) &&
	       access->is_narrow == (ref->insn.address_width == 32 && !is_stack) && lanes_match(access, ref, operand);
}

static const char *accessing_fault(const struct insn *insn, const struct reference *ref)
{
	struct access accesses[MAX_ACCESSES];
	const char *name = ZydisMnemonicGetString(ref->insn.mnemonic);
	size_t count = arch_accesses(insn, accesses), expected = 0;
	enum slowness slowness = arch_slowness(insn);
	if (is_exotic(insn, &ref->insn))
		return NULL;
	for (const ZydisDecodedOperand *each = ref->operands; each < ref->operands + ref->insn.operand_count; each++) {
		if (each->type != ZYDIS_OPERAND_TYPE_MEMORY || each->mem.type == ZYDIS_MEMOP_TYPE_AGEN || is_hint(name))
			continue;
		bool is_found = false;
		for (size_t i = 0; i < count; i++)
			is_found |= access_matches(&accesses[i], insn, ref, each);
		if (!is_found)
			return "lacks an access";
		expected++;
	}
	if (count != expected)
		return "has an access too many";
	if ((slowness == SLOW_DIVISION) != (strstr(name, "div") || (strstr(name, "sqrt") && !strstr(name, "rsqrt"))))
		return "wrong about dividing";
	bool is_atomic = ref->insn.attributes & ZYDIS_ATTRIB_HAS_LOCK || text_equal(name, "mfence") ||
			 (text_equal(name, "xchg") && count);
	return (slowness == SLOW_ATOMIC) != is_atomic ? "wrong about being atomic" : NULL;
}

static const char *effect_fault(const struct insn *insn, const struct reference *ref)
{
	struct register_effect effect = arch_register_effect(insn);
	ZydisMnemonic mnemonic = ref->insn.mnemonic;
	if (ref->insn.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED || !arch_is_translatable(insn))
		return NULL;
	for (const ZydisDecodedOperand *each = ref->operands; each < ref->operands + ref->insn.operand_count; each++) {
		if (each->type != ZYDIS_OPERAND_TYPE_REGISTER || !(each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, each->reg.value);
		if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64 ||
		    effect.changed >> register_number(whole) & 1)
			continue;
		int64_t immediate = ref->operands[1].imm.value.s, word = ref->insn.operand_width / 8;
		bool is_hidden = each->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
		bool adds_constant = ref->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && each->size == 64;
		int64_t distance = mnemonic == ZYDIS_MNEMONIC_ADD && adds_constant			? immediate
				   : mnemonic == ZYDIS_MNEMONIC_SUB && adds_constant			? -immediate
				   : mnemonic == ZYDIS_MNEMONIC_POP && is_hidden			? word
				   : mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_CALL ? -word
													: INT64_MAX;
		if (effect.moved != register_number(whole) || effect.distance != distance)
			return "changes a register";
		effect.distance = 0;
	}
	return effect.distance && !(effect.changed >> effect.moved & 1) ? "does not move that register" : NULL;
}

static void report(struct comparison *c, const char *fault, const uint8_t *code, const struct reference *ref)
{
	c->disagreements++;
	if (c->reported[ref->insn.mnemonic])
		return;
	c->reported[ref->insn.mnemonic] = true;
	print_error("%s: %s:", ZydisMnemonicGetString(ref->insn.mnemonic), fault);
	for (size_t i = 0; i < ref->insn.length; i++)
		print_error(" %02x", code[i]);
	print_error("\n");
}

// Returns the instruction's length, or 1 if there is none.
static size_t compare(struct comparison *c, const uint8_t *code, size_t size)
{
	ZydisDecoder decoder;
	struct reference ref;
	struct insn insn;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &ref.insn, ref.operands)))
		return 1;
	if (ref.insn.mnemonic == ZYDIS_MNEMONIC_JKZD || ref.insn.mnemonic == ZYDIS_MNEMONIC_JKNZD)
		return 1; // Only the Knights Corner coprocessor had these.
	const char *fault = arch_decode(code, size, ADDRESS, &insn) ? decoding_fault(&insn, &ref) : "not decoded";
	if (fault || (fault = classifying_fault(&insn, &ref)) || (fault = accessing_fault(&insn, &ref)) ||
	    (fault = effect_fault(&insn, &ref)))
		report(c, fault, code, &ref);
	c->instructions++;
	return ref.insn.length;
}

static void assert_agreement(const struct comparison *c, size_t least_instructions)
{
	print_message("%zu instructions\n", c->instructions);
	assert_int_equal(c->disagreements, 0);
	assert_true(c->instructions >= least_instructions);
}

static void compare_file(const char *path)
{
	struct comparison c = { 0 };
	GElf_Shdr header;
	int fd = open(path, O_RDONLY);
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	assert_non_null(elf);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		const Elf_Data *data = elf_rawdata(section, NULL);
		for (size_t at = 0; at < data->d_size;)
			at += compare(&c, (const uint8_t *)data->d_buf + at, data->d_size - at);
	}
	elf_end(elf);
	close(fd);
	assert_agreement(&c, 50000);
}

// The state is a name for dlopen.
static void library_agrees(void **state)
{
	struct link_map *map = NULL;
	void *library = dlopen(*state, RTLD_LAZY);
	if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0)
		compare_file(map->l_name);
	else
		skip();
}

TEST(python_agrees)
{
	static const char path[] = "/usr/bin/python3";
	if (access(path, R_OK) != 0)
		skip();
	compare_file(path);
}

// Tries every opcode after `start`, with each of ModRM's eight extensions in each form of address. Where the operand
// is a register, all of ModRM may be part of the opcode.
static void compare_opcodes(struct comparison *c, const uint8_t *start, size_t size)
{
	uint8_t code[INSN_MAX_SIZE + 2];
	for (size_t i = 0; i < sizeof code; i++)
		code[i] = (uint8_t)(0x85 + 0x11 * i);
	memcpy(code, start, size);
	for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode++) {
		for (unsigned modrm = 0; modrm <= UINT8_MAX; modrm++) {
			if (modrm < 0xc0 && (modrm & 7) != 0 && (modrm & 6) != 4)
				continue;
			code[size] = (uint8_t)opcode;
			code[size + 1] = (uint8_t)modrm;
			code[size + 2] = modrm & 8 ? 0x25 : 0x9c; // As SIB, with no base and with one.
			compare(c, code, sizeof code);
		}
	}
}

TEST(legacy_opcodes_agree)
{
	static const char *const prefixes[] = { "",	    "\x66",	"\x67",	    "\xf2",	"\xf3",
						"\xf0",	    "\x65",	"\x41",	    "\x48",	"\x66\x48",
						"\x48\x66", "\xf3\x48", "\x66\xf2", "\xf2\xf3", "\x4f" };
	static const char *const escapes[] = { "", "\x0f", "\x0f\x38", "\x0f\x3a" };
	struct comparison c = { 0 };
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		for (size_t j = 0; j < COUNT_OF(escapes); j++) {
			SCOPED(free) char *start = text_format("%s%s", prefixes[i], escapes[j]);
			compare_opcodes(&c, (const uint8_t *)start, strlen(start));
		}
	}
	assert_agreement(&c, 500000);
}

TEST(vector_opcodes_agree)
{
	enum { VEX2 = 0xc5, VEX3 = 0xc4, XOP = 0x8f, EVEX = 0x62 };
	struct comparison c = { 0 };
	for (unsigned variant = 0; variant < 16; variant++) {
		// W, no register in vvvv, L and the implied prefix.
		uint8_t last = (uint8_t)((variant & 8) << 4 | 0x78 | (variant & 7));
		uint8_t length_and_mask = variant & 4 ? 0x49 : 0x08;
		compare_opcodes(&c, (const uint8_t[]){ VEX2, last }, 2);
		// The BMI instructions, with r11 in vvvv.
		compare_opcodes(&c, (const uint8_t[]){ VEX3, 0xe2, last ^ 11 << 3 }, 3);
		for (uint8_t map = 0xe1; map <= 0xe7; map++)
			compare_opcodes(&c, (const uint8_t[]){ EVEX, map | 0x10, last | 4, length_and_mask }, 4);
		for (uint8_t map = 0xe1; map <= 0xe3; map++) {
			compare_opcodes(&c, (const uint8_t[]){ VEX3, map, last }, 3);
			compare_opcodes(&c, (const uint8_t[]){ XOP, (uint8_t)(map + 7), last }, 3);
		}
	}
	assert_agreement(&c, 400000);
}

// For the mixtures of prefixes and fields that the two above leave out.
TEST(random_bytes_agree)
{
	unsigned short seed[3] = { 1, 2, 3 };
	uint8_t code[INSN_MAX_SIZE] = { 0 };
	struct comparison c = { 0 };
	for (size_t i = 0; i < 1000000; i++) {
		memmove(code, code + 1, sizeof code - 1);
		code[sizeof code - 1] = random_below(seed, 8) ? (uint8_t)random_below(seed, 256) : 0x0f;
		compare(&c, code, sizeof code);
	}
	assert_agreement(&c, 500000);
}

#define LIBRARY_TEST(file)                                                                                             \
	{                                                                                                              \
		.name = file " agrees", .test_func = library_agrees, .initial_state = file                             \
	}

RUN_TESTS(LIBRARY_TEST("libc.so.6"), LIBRARY_TEST("libm.so.6"), LIBRARY_TEST("libstdc++.so.6"),
	  LIBRARY_TEST("libcrypto.so.3"), cmocka_unit_test(python_agrees), cmocka_unit_test(legacy_opcodes_agree),
	  cmocka_unit_test(vector_opcodes_agree), cmocka_unit_test(random_bytes_agree))
