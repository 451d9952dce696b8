#include "region/value_locations.h"

#include "binary/entries.h"
#include "binary/frames.h"

// One piece of a location, as far as it has been read.
struct translation {
	const struct viewpoint *viewpoint;
	Dwarf_Die *variable;
	struct cursor bytes;
	struct expression expression;
	bool is_value;		// Otherwise the expression is an address.
	struct cursor constant; // Of DW_OP_implicit_value.
	bool is_entry_slot;	// The address is in a frame that is not set up yet,
	int64_t slot;		// so far from the canonical frame address.
	struct located *out;
};

static void add_frame_address(struct translation *t, int64_t offset)
{
	t->out->is_in_frame = true;
	if (t->viewpoint->prologue) {
		t->expression.failed |= t->expression.count > 0 || t->is_entry_slot;
		t->is_entry_slot = true;
		t->slot = offset;
		return;
	}
	struct frame_rule rule = binary_frame_rule(t->viewpoint->binary, t->viewpoint->point.address);
	t->expression.failed |= !rule.known;
	expression_add_register(&t->expression, rule.reg);
	expression_add(&t->expression, rule.indirect ? OP_LOAD : OP_OFFSET, (uint64_t)(int64_t)rule.offset);
	expression_add(&t->expression, OP_OFFSET, (uint64_t)offset);
}

// LLVM means the stack pointer as it is after the prologue, even in a list's entry for the first instruction.
static void add_register_address(struct translation *t, uint64_t number, uint64_t offset)
{
	bool is_of_frame = number == arch.dwarf_sp || number == arch.dwarf_fp;
	int64_t base = 0;
	if (is_of_frame && t->viewpoint->prologue) {
		t->expression.failed |= !prologue_frame_offset(t->viewpoint->prologue, number, &base);
		add_frame_address(t, (int64_t)((uint64_t)base + offset));
		return;
	}
	t->out->is_in_frame |= is_of_frame;
	expression_add_register(&t->expression, number);
	expression_add(&t->expression, OP_OFFSET, offset);
}

static void add_frame_base(struct translation *t, uint64_t offset)
{
	const struct viewpoint *viewpoint = t->viewpoint;
	Dwarf_Die function = viewpoint->function;
	struct location base = { 0 };
	bool found = function.addr && unit_location(viewpoint->binary, viewpoint->unit, &function, DW_AT_frame_base,
						    viewpoint->point, &base);
	uint64_t op = found ? cursor_fixed(&base.expression, 1) : 0;
	if (op == DW_OP_call_frame_cfa)
		add_frame_address(t, (int64_t)offset);
	else if (op >= DW_OP_reg0 && op <= DW_OP_reg31)
		add_register_address(t, op - DW_OP_reg0, offset);
	else if (op >= DW_OP_breg0 && op <= DW_OP_breg31 && !viewpoint->prologue)
		add_register_address(t, op - DW_OP_breg0, cursor_leb128(&base.expression, true) + offset);
	else
		t->expression.failed = true;
	t->expression.failed |= cursor_left(base.expression) > 0;
}

static void add_load(struct translation *t, uint64_t size)
{
	if (!t->is_entry_slot) {
		expression_add(&t->expression, OP_LOAD, 0);
	} else {
		SCOPED(array_free) struct fragment *stored = NULL;
		prologue_place(t->viewpoint->prologue, t->slot, size, 0, &stored);
		const struct fragment *word = place_find(stored, 0, size);
		struct expression source = word ? word->expression : expression_of_entry_frame(t->slot);
		if (!word || word->is_in_memory)
			expression_add(&source, OP_LOAD, 0);
		source.failed |= !word && t->slot < 0;
		expression_append(&t->expression, &source);
		t->is_entry_slot = false;
	}
	expression_narrow(&t->expression, size * 8, false);
}

// The linker leaves 0 for a variable that it has dropped.
static void add_address(struct translation *t, uint64_t address)
{
	t->expression.failed |= !span_holds(t->viewpoint->binary->image, address) || !address;
	expression_add(&t->expression, OP_ADDRESS, address - t->viewpoint->site);
}

static void add_conversion(struct translation *t, uint64_t offset)
{
	Dwarf_Die unit, type;
	if (!offset)
		return;
	bool found = dwarf_diecu(t->variable, &unit, NULL, NULL) &&
		     dwarf_offdie(dwarf_cu_getdwarf(unit.cu), dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit) + offset,
				  &type);
	uint64_t encoding = found ? entry_number(&type, DW_AT_encoding, 0) : 0;
	bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	t->expression.failed |= !is_signed && encoding != DW_ATE_unsigned && encoding != DW_ATE_unsigned_char;
	// LLVM has a type of one bit, and gives it no bytes.
	if (found)
		expression_narrow(&t->expression, GREATER(entry_number(&type, DW_AT_byte_size, 0) * 8, 1U), is_signed);
}

// At the entry, a register still has the value that it had then.
static void add_entry_value(struct translation *t)
{
	uint64_t size = cursor_leb128(&t->bytes, false), op = cursor_fixed(&t->bytes, 1);
	t->bytes = cursor_from(t->bytes, size - 1);
	t->expression.failed |= !t->viewpoint->prologue || size != 1 || op < DW_OP_reg0 || op > DW_OP_reg31;
	expression_add_register(&t->expression, op - DW_OP_reg0);
}

static bool take_constant(struct cursor *bytes, uint64_t op, uint64_t *out)
{
	if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
		*out = op - DW_OP_lit0;
	} else if (op == DW_OP_constu || op == DW_OP_consts) {
		*out = cursor_leb128(bytes, op == DW_OP_consts);
	} else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
		unsigned size = 1U << (op - DW_OP_const1u) / 2;
		uint64_t sign = (op - DW_OP_const1u) % 2 << (size * 8 - 1);
		*out = (cursor_fixed(bytes, size) ^ sign) - sign;
	} else {
		return false;
	}
	return true;
}

static bool add_arithmetic(struct expression *expression, uint64_t op)
{
	static const uint8_t binary[][2] = {
		{ DW_OP_plus, OP_ADD },	      { DW_OP_minus, OP_SUBTRACT },
		{ DW_OP_mul, OP_MULTIPLY },   { DW_OP_and, OP_AND },
		{ DW_OP_or, OP_OR },	      { DW_OP_xor, OP_XOR },
		{ DW_OP_shl, OP_SHIFT_LEFT }, { DW_OP_shr, OP_SHIFT_RIGHT },
		{ DW_OP_drop, OP_DROP },      { DW_OP_shra, OP_SHIFT_RIGHT_SIGNED },
		{ DW_OP_neg, OP_MULTIPLY },   { DW_OP_not, OP_XOR },
	};
	if (op == DW_OP_neg || op == DW_OP_not)
		expression_add(expression, OP_CONSTANT, UINT64_MAX);
	for (size_t i = 0; i < COUNT_OF(binary); i++) {
		if (binary[i][0] == op) {
			expression_add(expression, binary[i][1], 0);
			return true;
		}
	}
	return false;
}

// False for an operation that is not known here, and whose length is then not known either.
static bool translate(struct translation *t, uint64_t op)
{
	struct cursor *bytes = &t->bytes;
	uint64_t number = 0;
	t->expression.failed |= t->is_entry_slot && op != DW_OP_deref && op != DW_OP_deref_size;
	switch (op) {
	case DW_OP_reg0 ... DW_OP_reg31:
	case DW_OP_regx:
		expression_add_register(&t->expression,
					op == DW_OP_regx ? cursor_leb128(bytes, false) : op - DW_OP_reg0);
		t->is_value = true;
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
	case DW_OP_bregx:
		number = op == DW_OP_bregx ? cursor_leb128(bytes, false) : op - DW_OP_breg0;
		add_register_address(t, number, cursor_leb128(bytes, true));
		break;
	case DW_OP_fbreg:
		add_frame_base(t, cursor_leb128(bytes, true));
		break;
	case DW_OP_call_frame_cfa:
		add_frame_address(t, 0);
		break;
	case DW_OP_addr:
		add_address(t, cursor_fixed(bytes, 8));
		break;
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		unit_indexed_address(t->viewpoint->binary, t->viewpoint->unit, cursor_leb128(bytes, false), &number);
		add_address(t, number);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		add_load(t, op == DW_OP_deref ? 8 : cursor_fixed(bytes, 1));
		break;
	case DW_OP_plus_uconst:
		expression_add(&t->expression, OP_OFFSET, cursor_leb128(bytes, false));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		expression_add(&t->expression, OP_PICK, op == DW_OP_over);
		break;
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		add_conversion(t, cursor_leb128(bytes, false));
		break;
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		add_entry_value(t);
		break;
	case DW_OP_implicit_value:
		number = cursor_leb128(bytes, false);
		t->constant = cursor_part(*bytes, 0, number);
		*bytes = cursor_from(*bytes, number);
		break;
	case DW_OP_stack_value:
		t->is_value = true;
		break;
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		t->out->is_thread_local = true;
		return false;
	default:
		if (!take_constant(bytes, op, &number))
			return add_arithmetic(&t->expression, op);
		expression_add(&t->expression, OP_CONSTANT, number);
	}
	return true;
}

static void add_bytes(struct fragment **place, uint64_t offset, struct cursor bytes)
{
	enum { MOST_WORDS = 16 };
	for (size_t size, i = 0; (size = LESSER(cursor_left(bytes), 8U)) && i < MOST_WORDS; offset += size, i++)
		place_add(place, offset, size, false, expression_of(OP_CONSTANT, cursor_fixed(&bytes, size)));
}

static void finish_piece(struct translation *t, uint64_t offset, uint64_t size)
{
	struct located *out = t->out;
	if (t->expression.failed || t->bytes.failed)
		return;
	add_bytes(&out->place, offset, t->constant);
	if (!t->is_entry_slot) {
		place_add(&out->place, offset, size, !t->is_value, t->expression);
		return;
	}
	prologue_place(t->viewpoint->prologue, t->slot, size, offset, t->slot < 0 ? &out->place : &out->homed);
	if (t->slot >= 0)
		place_add(&out->place, offset, size, true, expression_of_entry_frame(t->slot));
}

// A form of a fixed size says nothing of the sign, and compilers use one only where extending it with zeroes is right.
static void locate_constant(Dwarf_Attribute *attribute, uint64_t size, struct located *out)
{
	struct cursor bytes;
	Dwarf_Word word;
	if (entry_block(attribute, &bytes))
		add_bytes(&out->place, 0, bytes);
	else if (dwarf_formudata(attribute, &word) == 0)
		place_add(&out->place, 0, size, false, expression_of(OP_CONSTANT, word));
}

struct located locate_variable(const struct viewpoint *viewpoint, Dwarf_Die *variable, uint64_t size)
{
	enum { MOST_PIECES = 64 };
	struct located out = { 0 };
	struct location location;
	Dwarf_Attribute constant;
	if (!variable->addr)
		return out;
	if (!unit_location(viewpoint->binary, viewpoint->unit, variable, DW_AT_location, viewpoint->point, &location)) {
		if (entry_attribute(variable, DW_AT_const_value, &constant))
			locate_constant(&constant, size, &out);
		return out;
	}
	out.is_from_list = location.is_from_list;
	struct translation fresh = {
		.viewpoint = viewpoint, .variable = variable, .bytes = location.expression, .out = &out
	};
	struct translation t = fresh;
	uint64_t offset = 0;
	while (cursor_left(t.bytes) && arrlen(out.place) < MOST_PIECES) {
		uint64_t op = cursor_fixed(&t.bytes, 1);
		if (op == DW_OP_piece) {
			uint64_t piece_size = (uint32_t)cursor_leb128(&t.bytes, false);
			finish_piece(&t, offset, piece_size);
			offset += piece_size;
			fresh.bytes = t.bytes;
			t = fresh;
		} else if (!translate(&t, op)) {
			return out;
		}
	}
	// Go leaves out the padding between pieces, and then their offsets are not known.
	if (viewpoint->is_go && !viewpoint->prologue && offset && offset != size)
		CLEAR(out.place);
	// An array's length may not be known.
	if (!offset)
		finish_piece(&t, 0, size ? size : UINT32_MAX);
	return out;
}

void located_release(struct located *located)
{
	arrfree(located->place);
	arrfree(located->homed);
}
