/* Included by _scan.c: checks UTF-8, and applies the rule in sieve.py to it. */

enum { THRESHOLD = 100, REACH = 300, TABLE_ENTRIES = 0x10000 };
enum { STRIDE = WINDOW - 4 }; /* a character that starts within this also ends within the window */

/* Where a line's UTF-8 goes on, and the union of its characters' signs so far. */
typedef struct {
    byte *out;
    const uint32_t *signs;
    uint64_t seen;
    int could_be_utf8;
} Line;

INLINE uint32_t code_of_two(const byte *at) { return (at[0] << 6) + at[1] - 0x3080; }

INLINE uint32_t code_of_three(const byte *at) { return (at[0] << 12) + (at[1] << 6) + at[2] - 0xE2080; }

/* Validates UTF-8 up to `stop` and gathers its signs. It is copied too, if the line has somewhere to go. */
INLINE int check_utf8(Line *line, const byte *at, const byte *stop, const byte *end) {
    byte spare[SLACK];
    uint32_t rows = 0; /* a bit for each 2,048 codes, of the characters that have three bytes */
    Mask neighbours = 0;
    for (Mask owed = 0; at < stop; at += STRIDE, owed >>= STRIDE) {
        const byte *here = window(at, end, spare);
        const Py_ssize_t length = Py_MIN(stop - at, STRIDE);
        if (line->out) line->out = (byte *)memcpy(line->out, here, WINDOW) + length;
        const Mask high = beyond_ascii(here) & first_bits(length);
        if (!high) continue;
        Mask twos = high & within(here, 0xC2, 0xDF), threes = high & within(here, 0xE0, 0xEF);
        owed |= (twos | threes) << 1 | threes << 2;
        Mask fours = high & ~(twos | threes | owed);
        if (fours) {
            Mask others = fours;
            fours &= within(here, 0xF0, 0xF4);
            owed |= fours << 1 | fours << 2 | fours << 3;
            if (others & ~(fours | owed)) return 0;
        }
        if (owed & ~(within(here, 0x80, 0xBF) & first_bits(stop - at))) return 0;
        neighbours |= (twos | threes) & (high << 1 | 1);
        for (; twos; twos &= twos - 1) line->seen |= line->signs[code_of_two(here + lowest_bit(twos))];
        for (; threes; threes &= threes - 1) {
            uint32_t code = code_of_three(here + lowest_bit(threes));
            line->seen |= line->signs[code];
            rows |= 1u << (code >> 11);
        }
        for (; fours; fours &= fours - 1) {
            uint32_t plane = (code_of_two(here + lowest_bit(fours)) >> 4) & 0x1F;
            if (plane < 1 || plane > 16) return 0;
        }
    }
    line->seen &= neighbours ? UINT32_MAX : 0xFF; /* letters that stand apart make no pair */
    return !(rows & (1u | 1u << (0xD800 >> 11))); /* too long a form, or a surrogate */
}

/* Tells whether valid UTF-8 trips the signs. ASCII is passed over, unless it has signs too. */
static int trips_signs(const byte *start, const byte *stop, const byte *end, const uint32_t *signs, int with_ascii) {
    byte spare[SLACK];
    uint32_t weight = 0, pairs = 0, previous = 0, before = 0;
    for (Py_ssize_t done = 0, follower = -1, weighed = 0; done < stop - start; done += WINDOW) {
        const byte *here = window(start + done, end, spare);
        Mask leads = with_ascii ? ~within(here, 0x80, 0xBF) : within(here, 0xC0, 0xFF);
        for (leads &= first_bits(stop - start - done); leads; leads &= leads - 1) {
            const Py_ssize_t at = lowest_bit(leads);
            const byte *lead = here + at;
            const uint32_t forms[] = {*lead, code_of_two(lead), code_of_three(lead), 0xFFFF};
            const int more = (*lead >= 0xC0) + (*lead >= 0xE0) + (*lead >= 0xF0);
            const uint32_t code = forms[more], sign = signs[code], is_next = done + at == follower;
            if (sign & 0xFF && !(is_next && code == before)) {
                weight = (done + at - weighed > REACH ? 0 : weight) + (sign & 0xFF);
                if (weight >= THRESHOLD) return 1;
                weighed = done + at;
            }
            pairs |= previous >> 8 & sign >> 16 & -is_next;
            previous = sign, before = code, follower = done + at + more + 1;
        }
        if (pairs & 0xFF) return 1;
    }
    return 0;
}

/* Few lines have any weight, or both halves of a pair, so few are read a second time. */
INLINE int may_trip(uint32_t seen) { return (seen | (seen >> 8 & seen >> 16)) & 0xFF; }

static PyObject *trips(PyObject *module, PyObject *args) {
    PyObject *text, *utf8;
    Py_buffer signs;
    if (!PyArg_ParseTuple(args, "Uy*", &text, &signs)) return NULL;
    PyObject *result = NULL;
    if (signs.len != TABLE_ENTRIES * 4) {
        PyErr_SetString(PyExc_ValueError, "a buffer of the wrong size");
    } else if ((utf8 = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"))) {
        const byte *start = (byte *)PyBytes_AS_STRING(utf8), *stop = start + PyBytes_GET_SIZE(utf8);
        result = PyBool_FromLong(trips_signs(start, stop, stop, signs.buf, 0));
        Py_DECREF(utf8);
    }
    PyBuffer_Release(&signs);
    return result;
}
