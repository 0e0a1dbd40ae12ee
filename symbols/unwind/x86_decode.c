#include "symbols/unwind/x86_decode.h"

#define LENGTH_MAX 15

/* What follows each opcode:  . nothing   m ModRM   b imm8   w imm16   z imm16 or 32   B ModRM, imm8
 * Z ModRM, imm16 or 32   v imm16, 32 or 64   a an address   p (a prefix)   x (not followed) */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "pppppppppppppppp"
                                     "................"
                                     "xxxmppppzZbBxxxx"
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZx.xxxbxx"
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbxxxxzzxbxxxx"
                                     "pxppx.mm......mm";
static const char two_byte_forms[] = "mmmmx.xxxxxxxmxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "xxxxxxxxmmmmmmmm"
                                     "x.xxxxxxxxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "zzzzzzzzzzzzzzzz"
                                     "mmmmmmmmmmmmmmmm"
                                     "xx.mBmxxxxxmBmmm"
                                     "mmmmmmmmmxBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmx";

enum { REX_B = 1, REX_R = 4, REX_W = 8 };
enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

typedef struct {
    Bytes code;
    unsigned length;
    unsigned rex, map, opcode;
    bool short_operand;
    unsigned mod, reg, rm, sib; /* reg and rm with their REX bits */
    int64_t displacement, immediate;
    unsigned rip_relative_at;
    bool is_decoded;
} Fields;

static unsigned take_byte(Fields *fields)
{
    return bytes_integer(fields->code, fields->length++, 1);
}

static int64_t take_signed(Fields *fields, unsigned size)
{
    if (!size)
        return 0;
    unsigned unused_bits = 64 - 8 * size;
    uint64_t value = bytes_integer(fields->code, fields->length, size);
    fields->length += size;
    return (int64_t)(value << unused_bits) >> unused_bits;
}

static void take_opcode(Fields *fields)
{
    unsigned byte = take_byte(fields);
    for (; one_byte_forms[byte] == 'p' && fields->length < LENGTH_MAX; byte = take_byte(fields)) {
        fields->short_operand |= byte == 0x66;
        fields->rex = (byte & 0xf0) == 0x40 ? byte : 0;
    }
    if (byte == 0x0f) {
        unsigned next = bytes_integer(fields->code, fields->length, 1);
        fields->map = next == 0x38 ? MAP_0F38 : next == 0x3a ? MAP_0F3A : MAP_0F;
        fields->length += fields->map != MAP_0F;
    } else if (byte == 0xc5) { /* two-byte VEX */
        fields->map = MAP_0F;
        fields->length++;
    } else if (byte == 0xc4 || byte == 0x62) { /* three-byte VEX, EVEX */
        fields->map = take_byte(fields) & 7;
        fields->length += byte == 0xc4 ? 1 : 2;
    } else {
        fields->opcode = byte;
        return;
    }
    fields->opcode = take_byte(fields);
}

static void take_modrm(Fields *fields)
{
    unsigned byte = take_byte(fields), base = byte & 7;
    fields->mod = byte >> 6;
    fields->reg = (byte >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
    fields->rm = base | (fields->rex & REX_B ? 8 : 0);
    if (fields->mod == 3)
        return;
    if (fields->mod == 0 && base == X86_BP)
        fields->rip_relative_at = fields->length;
    if (base == X86_SP) {
        fields->sib = take_byte(fields);
        base = fields->sib & 7;
    }
    unsigned size = fields->mod == 1 ? 1 : fields->mod == 2 || base == X86_BP ? 4 : 0;
    fields->displacement = take_signed(fields, size);
}

static char form_of(const Fields *fields)
{
    if (fields->map == MAP_ONE_BYTE)
        return one_byte_forms[fields->opcode];
    if (fields->map == MAP_0F)
        return two_byte_forms[fields->opcode];
    return fields->map == MAP_0F3A ? 'B' : 'm';
}

static unsigned immediate_size(const Fields *fields, char form)
{
    bool wide = fields->rex & REX_W;
    unsigned usual = fields->short_operand && !wide ? 2 : 4;
    /* Of the instructions that share F6 and F7, only `test` has one. */
    if (fields->map == MAP_ONE_BYTE && (fields->opcode | 1) == 0xf7 && (fields->reg & 7) < 2)
        return fields->opcode == 0xf6 ? 1 : usual;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return wide ? 8 : usual;
    case 'a':
        return 8;
    default:
        return 0;
    }
}

static X86Instruction with_effect(const Fields *fields, X86Effect effect, int64_t operand)
{
    return (X86Instruction){effect, fields->length, operand, fields->rip_relative_at,
                            fields->is_decoded};
}

static X86Instruction classify_arithmetic(const Fields *fields)
{
    enum { ADD = 0, SUB = 5, CMP = 7 };
    if (fields->mod != 3 || fields->rm != X86_SP || fields->reg == CMP)
        return with_effect(fields, X86_NONE, 0);
    if (fields->reg != ADD && fields->reg != SUB)
        return with_effect(fields, X86_UNKNOWN, 0);
    return with_effect(fields, X86_ADD_SP,
                       fields->reg == ADD ? fields->immediate : -fields->immediate);
}

static bool is_based_on_sp(const Fields *fields)
{
    enum { SP_ALONE = 0x24 };
    return fields->mod != 3 && fields->rm == X86_SP && fields->sib == SP_ALONE;
}

/* mov, add, sub and `and`: bit 1 of the opcode gives the direction. */
static X86Instruction classify_move(const Fields *fields)
{
    enum { MEMORY = 16 };
    unsigned other = fields->mod == 3 ? fields->rm : MEMORY;
    unsigned target = fields->opcode & 2 ? fields->reg : other;
    unsigned source = fields->opcode & 2 ? other : fields->reg;
    if (target == X86_SP && source == X86_BP && fields->opcode >= 0x89)
        return with_effect(fields, X86_SP_FROM_FP, 0);
    if (fields->opcode >= 0x89 && fields->rex & REX_W && fields->reg == X86_BP &&
        is_based_on_sp(fields))
        return with_effect(fields, target == X86_BP ? X86_LOAD_FP : X86_STORE_FP,
                           fields->displacement);
    return with_effect(fields, target == X86_SP ? X86_UNKNOWN : X86_NONE, 0);
}

static X86Instruction classify_lea(const Fields *fields)
{
    if (fields->reg != X86_SP)
        return with_effect(fields, X86_NONE, 0);
    if (fields->rm == X86_BP && fields->mod != 0)
        return with_effect(fields, X86_SP_FROM_FP, fields->displacement);
    return with_effect(fields, is_based_on_sp(fields) ? X86_ADD_SP : X86_UNKNOWN,
                       fields->displacement);
}

static X86Instruction classify_indirect(const Fields *fields)
{
    enum { CALL = 2, JUMP = 4, PUSH = 6 };
    bool through_global = fields->mod == 0 && fields->rm == X86_BP;
    switch (fields->reg & 7) {
    case CALL:
        return with_effect(fields, X86_CALL, 0);
    case JUMP:
        return with_effect(fields, through_global ? X86_RETURN : X86_UNKNOWN, 0);
    case PUSH:
        return with_effect(fields, X86_ADD_SP, -8);
    default:
        return with_effect(fields, X86_NONE, 0);
    }
}

static X86Instruction classify(const Fields *fields)
{
    if (fields->map != MAP_ONE_BYTE) {
        bool branches = fields->map == MAP_0F && (fields->opcode & 0xf0) == 0x80;
        return with_effect(fields, branches ? X86_BRANCH : X86_NONE, fields->immediate);
    }
    switch (fields->opcode) {
    case 0x50 ... 0x57:
    case 0x68:
    case 0x6a:
    case 0x9c:
        return with_effect(fields, X86_ADD_SP, -8);
    case 0x58 ... 0x5f:
        return with_effect(fields, X86_POP, (fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0));
    case 0x8f:
    case 0x9d:
        return with_effect(fields, X86_ADD_SP, 8);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return with_effect(fields, X86_BRANCH, fields->immediate);
    case 0x81:
    case 0x83:
        return classify_arithmetic(fields);
    case 0x01:
    case 0x03:
    case 0x21:
    case 0x23:
    case 0x29:
    case 0x2b:
    case 0x89:
    case 0x8b:
        return classify_move(fields);
    case 0x8d:
        return classify_lea(fields);
    case 0xc2:
    case 0xc3:
        return with_effect(fields, X86_RETURN, 0);
    case 0xc9:
        return with_effect(fields, X86_LEAVE, 0);
    case 0xe8:
        return with_effect(fields, X86_CALL, fields->immediate);
    case 0xe9:
    case 0xeb:
        return with_effect(fields, X86_JUMP, fields->immediate);
    case 0xff:
        return classify_indirect(fields);
    default:
        return with_effect(fields, X86_NONE, 0);
    }
}

X86Instruction x86_decode(Bytes code)
{
    Fields fields = {.code = code};
    take_opcode(&fields);
    char form = form_of(&fields);
    if (form == 'm' || form == 'B' || form == 'Z')
        take_modrm(&fields);
    fields.immediate = take_signed(&fields, immediate_size(&fields, form));
    if (form == 'x' || form == 'p' || fields.length > code.size)
        return with_effect(&fields, X86_UNKNOWN, 0);
    fields.is_decoded = true;
    return classify(&fields);
}

bool x86_ends_with_call(Bytes before)
{
    for (unsigned length = 2; length <= 7; length++) {
        X86Instruction instruction = x86_decode(bytes_from(before, before.size - length));
        if (instruction.effect == X86_CALL && instruction.length == length)
            return true;
    }
    return false;
}

bool x86_clears_frame_pointer(Bytes before)
{
    return before.size && memmem(before.data, before.size, "\x31\xed", 2); /* xor %ebp, %ebp */
}
